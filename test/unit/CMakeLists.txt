find_package(GTest QUIET)
if(NOT GTest_FOUND)
  return()
endif()

# Not part of `all`: a wheel does not need it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilewright-unit EXCLUDE_FROM_ALL ${sources})
target_link_libraries(tilewright-unit PRIVATE tilewright_compiler GTest::gtest_main)
tilewright_unite(tilewright-unit ${sources})
set_target_properties(tilewright-unit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
