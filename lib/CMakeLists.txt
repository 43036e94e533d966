# The whole compiler as an archive: libtilewright exports its C API, and unit tests link it directly.
add_library(tilewright_compiler STATIC)
target_link_libraries(tilewright_compiler PUBLIC tilewright_options)

tilewright_tablegen(Dialect/TW/Ops.td Dialect/TW/Dialect.h.inc -gen-dialect-decls -dialect=tw)
tilewright_tablegen(Dialect/TW/Ops.td Dialect/TW/Dialect.cpp.inc -gen-dialect-defs -dialect=tw)
tilewright_tablegen(Dialect/TW/Ops.td Dialect/TW/Ops.h.inc -gen-op-decls)
tilewright_tablegen(Dialect/TW/Ops.td Dialect/TW/Ops.cpp.inc -gen-op-defs)

foreach(folder Dialect Interop Analysis Transforms ToLinalg CPU NVIDIA API)
  tilewright_component(${folder})
endforeach()

add_library(tilewright SHARED $<TARGET_OBJECTS:tilewright_API>)
target_link_libraries(tilewright PRIVATE tilewright_compiler)
target_link_options(tilewright PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/API/exports.map)
