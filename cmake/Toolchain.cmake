# Defaults that make the build quick. Read before project(), so that CC and CXX still win.

if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(TILEWRIGHT_CLANGXX clang++-22)
  find_program(TILEWRIGHT_CLANG clang-22)
  if(TILEWRIGHT_CLANGXX AND TILEWRIGHT_CLANG)
    set(CMAKE_CXX_COMPILER ${TILEWRIGHT_CLANGXX})
    set(CMAKE_C_COMPILER ${TILEWRIGHT_CLANG})
  endif()
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_program(TILEWRIGHT_CCACHE ccache)
if(TILEWRIGHT_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these settings ccache refuses whatever uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    ${TILEWRIGHT_CCACHE})
endif()
