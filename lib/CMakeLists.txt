# The whole compiler as an archive: libtilewright exports its C API, and unit tests link it directly.
add_library(tilewright_compiler STATIC)
target_link_libraries(tilewright_compiler PUBLIC tilewright_options tilewright_runtime
  tilewright_checks)

foreach(dialect TT TTG TW)
  string(TOLOWER ${dialect} name)
  set(folder Dialect/${dialect})
  tilewright_tablegen(${folder}/Ops.td ${folder}/Dialect.h.inc -gen-dialect-decls -dialect=${name})
  tilewright_tablegen(${folder}/Ops.td ${folder}/Dialect.cpp.inc -gen-dialect-defs -dialect=${name})
  tilewright_tablegen(${folder}/Ops.td ${folder}/Ops.h.inc -gen-op-decls)
  tilewright_tablegen(${folder}/Ops.td ${folder}/Ops.cpp.inc -gen-op-defs)
endforeach()
tilewright_tablegen(Dialect/TW/PipeOps.td Dialect/TW/PipeOps.h.inc -gen-op-decls)
tilewright_tablegen(Dialect/TW/PipeOps.td Dialect/TW/PipeOps.cpp.inc -gen-op-defs)
tilewright_tablegen(Dialect/TT/Base.td Dialect/TT/Enums.h.inc -gen-enum-decls)
tilewright_tablegen(Dialect/TT/Base.td Dialect/TT/Enums.cpp.inc -gen-enum-defs)
tilewright_tablegen(Dialect/TT/Base.td Dialect/TT/Types.h.inc -gen-typedef-decls)
tilewright_tablegen(Dialect/TT/Base.td Dialect/TT/Types.cpp.inc -gen-typedef-defs)

foreach(folder Dialect Interop Analysis Transforms ToLinalg CPU GPU API)
  tilewright_component(${folder})
endforeach()

tilewright_embed_runtimes(tilewright_compiler)

add_library(tilewright SHARED $<TARGET_OBJECTS:tilewright_API>)
target_link_libraries(tilewright PRIVATE tilewright_compiler)
target_link_options(tilewright PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/API/exports.map
  # The build id keys the kernel cache. Pool threads run our code until the process ends.
  LINKER:--build-id LINKER:-z,nodelete)

install(FILES ${PROJECT_SOURCE_DIR}/cmake/tilewrightConfig.cmake DESTINATION tilewright)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION tilewright)
