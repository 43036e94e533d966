find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

# Only the stable ABI is used, so one binary serves every Python from 3.10 on.
function(tilewright_extension name sources)
  set(target tilewright_${name})
  add_library(${target} MODULE ${sources})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME _${name} SUFFIX .abi3.so)
  target_compile_definitions(${target} PRIVATE Py_LIMITED_API=0x030A0000)
  target_compile_options(${target} PRIVATE -fno-exceptions -fno-plt)
  if(TILEWRIGHT_ROOT) # Debian's pyconfig.h includes one for each machine.
    target_compile_options(${target} PRIVATE -idirafter${TILEWRIGHT_ROOT}/usr/include)
  endif()
  target_include_directories(${target} PRIVATE . ${PROJECT_SOURCE_DIR}/include
    ${PROJECT_SOURCE_DIR}/lib)
  target_link_libraries(${target} PRIVATE Python::Module Threads::Threads ${CMAKE_DL_LIBS} ${ARGN})
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL
    LINKER:--gc-sections)
  install(TARGETS ${target} DESTINATION tilewright)
endfunction()

tilewright_extension(launcher Launcher.cpp tilewright tilewright_runtime)
file(GLOB dispatch CONFIGURE_DEPENDS Dispatch/*.cpp)
tilewright_extension(dispatch "${dispatch}")

install(TARGETS tilewright tilewright-opt DESTINATION tilewright)
