add_executable(tilewright-opt tilewright-opt.c)
target_include_directories(tilewright-opt PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(tilewright-opt PRIVATE tilewright)
