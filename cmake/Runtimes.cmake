# `tilewright aot` puts the runtime into each archive that it writes, for any machine. So the runtime
# is compiled for each, and the compiler carries the results as data (lib/CPU/JIT/Archive.cpp).

include(CheckCXXSourceCompiles)

# tilewright_embed_runtimes(<target>)
function(tilewright_embed_runtimes target)
  get_target_property(sources tilewright_runtime SOURCES)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/runtime/)
  set(emulation_x86_64 elf_x86_64)
  set(emulation_aarch64 aarch64linux)
  # Otherwise each atomic operation is a call into libgcc.
  set(options_aarch64 -mno-outline-atomics)

  foreach(machine x86_64 aarch64)
    set(flags "")
    if(NOT machine STREQUAL CMAKE_SYSTEM_PROCESSOR)
      set(flags --target=${machine}-linux-gnu)
      if(DEFINED TILEWRIGHT_FLAGS_${machine})
        set(flags ${TILEWRIGHT_FLAGS_${machine}})
      endif()
      set(CMAKE_REQUIRED_FLAGS ${flags})
      set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
      check_cxx_source_compiles("#include <atomic>\n#include <ucontext.h>" compiles_for_${machine})
      if(NOT compiles_for_${machine})
        message(STATUS "`tilewright aot` will refuse ${machine}: that needs Clang and its headers")
        unset(compiles_for_${machine} CACHE) # to find them once they are installed
        continue()
      endif()
    endif()

    set(objects tilewright_runtime_${machine})
    add_library(${objects} OBJECT ${sources})
    # Otherwise clang-tidy would read each source three times.
    set_target_properties(${objects} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    target_compile_options(${objects} PRIVATE -fno-exceptions -fno-sanitize=all "SHELL:${flags}"
      ${options_${machine}})
    add_custom_command(OUTPUT runtime-${machine}.o DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
      COMMAND ${TILEWRIGHT_LLD} --relocatable --force-group-allocation --strip-debug
              -o runtime-${machine}.o $<TARGET_OBJECTS:${objects}>
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND runtimes runtime-${machine}.o)
  endforeach()

  add_custom_command(OUTPUT runtimes-data.o BYPRODUCTS runtimes.a DEPENDS ${runtimes}
    COMMAND ${CMAKE_COMMAND} -E rm -f runtimes.a
    COMMAND ${CMAKE_AR} qcDS runtimes.a ${runtimes}
    COMMAND ${TILEWRIGHT_LLD} --relocatable -m ${emulation_${CMAKE_SYSTEM_PROCESSOR}}
            -o runtimes-data.o --format=binary runtimes.a
    VERBATIM)
  target_sources(${target} PRIVATE runtimes-data.o)
endfunction()
