# Puts the notices of the libraries that we link statically into the wheel.

set(destination ${SKBUILD_METADATA_DIR}/licenses)
install(FILES NOTICES.md DESTINATION ${destination})

# tilewright_notice(<name> <pattern>...): installs the first file that exists.
function(tilewright_notice name)
  file(GLOB found ${ARGN})
  if(NOT found)
    message(WARNING "No licence notice for ${name} was found. Add one before sharing this wheel.")
    return()
  endif()
  list(GET found 0 notice)
  file(REAL_PATH ${notice} notice)
  install(FILES ${notice} DESTINATION ${destination} RENAME ${name}.txt)
endfunction()

tilewright_notice(LLVM /usr/share/doc/libmlir-22-dev/copyright
  ${LLVM_INSTALL_PREFIX}/include/llvm/Support/LICENSE.TXT)
tilewright_notice(Apache-2.0 /usr/share/common-licenses/Apache-2.0)
tilewright_notice(zlib /usr/share/doc/zlib1g-dev/copyright /usr/share/licenses/zlib*/*)
tilewright_notice(Zstandard /usr/share/doc/libzstd-dev/copyright /usr/share/licenses/*zstd/LICENSE)
tilewright_notice(GCC /usr/share/doc/libstdc++6/copyright /usr/share/licenses/*gcc*/*RUNTIME*)
tilewright_notice(GPL-3.0 /usr/share/common-licenses/GPL-3)
tilewright_notice(BSD-3-Clause /usr/share/common-licenses/BSD)

# Parts of LLVM whose notices stand only in their headers.
foreach(part ConvertUTF xxhash)
  find_file(${part}_header llvm/Support/${part}.h PATHS ${LLVM_INCLUDE_DIRS} NO_DEFAULT_PATH REQUIRED)
  file(READ ${${part}_header} text)
  string(FIND "${text}" "\n#ifndef" end)
  string(SUBSTRING "${text}" 0 ${end} comments)
  file(WRITE ${PROJECT_BINARY_DIR}/notices/${part}.txt "${comments}")
  tilewright_notice(LLVM-${part} ${PROJECT_BINARY_DIR}/notices/${part}.txt)
endforeach()
