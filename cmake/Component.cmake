# How the folders of lib/ are built.

# Our code spends its time inside MLIR and LLVM, so -O1 costs nothing at run time and builds faster.
add_library(tilewright_options INTERFACE)
target_link_libraries(tilewright_options INTERFACE tilewright_mlir)
target_include_directories(tilewright_options INTERFACE
  ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/runtime)
target_include_directories(tilewright_options SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/lib)
target_compile_options(tilewright_options INTERFACE
  -fno-exceptions $<$<CONFIG:Release>:-O1> $<$<BOOL:${TILEWRIGHT_ASSERTIONS}>:-UNDEBUG>
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
add_library(tilewright_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(tilewright_precompiled PRIVATE tilewright_options)
target_precompile_headers(tilewright_precompiled PRIVATE
  <llvm/ADT/TypeSwitch.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/IRMapping.h>
  <mlir/IR/Matchers.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>)

add_custom_target(tilewright_generated)

# tilewright_tablegen(<file.td> <output> <mlir-tblgen flags>...)
function(tilewright_tablegen source output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  set(includes ${MLIR_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/lib)
  list(TRANSFORM includes PREPEND -I)
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${path}
    COMMAND ${TILEWRIGHT_TBLGEN} ${ARGN} ${includes} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${source} DEPFILE ${path}.d VERBATIM)
  file(RELATIVE_PATH name ${PROJECT_BINARY_DIR} ${path})
  string(MAKE_C_IDENTIFIER ${name} name)
  add_custom_target(${name} DEPENDS ${path})
  add_dependencies(tilewright_generated ${name})
endfunction()

# tilewright_unite(<target> <sources>...): most of a file's time goes into MLIR's templates, so the
# sources of a folder are compiled as one. The names that are private to a file must then differ.
function(tilewright_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    file(STRINGS ${source} clashes_with_mlir REGEX "^using namespace llvm;")
    if(NOT clashes_with_mlir)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# tilewright_component(<folder>): every source below lib/<folder>, and its passes if it has any.
function(tilewright_component folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/Passes.td)
    tilewright_tablegen(${folder}/Passes.td ${folder}/Passes.h.inc -gen-pass-decls -name ${folder})
  endif()
  add_library(tilewright_${folder} OBJECT ${sources})
  target_link_libraries(tilewright_${folder} PRIVATE tilewright_options)
  if(folder IN_LIST TILEWRIGHT_FUZZED_COMPONENTS)
    target_compile_options(tilewright_${folder} PRIVATE -fsanitize=fuzzer-no-link)
  else()
    target_precompile_headers(tilewright_${folder} REUSE_FROM tilewright_precompiled)
  endif()
  tilewright_unite(tilewright_${folder} ${sources})
  add_dependencies(tilewright_${folder} tilewright_generated)
  target_sources(tilewright_compiler PRIVATE $<TARGET_OBJECTS:tilewright_${folder}>)
endfunction()
