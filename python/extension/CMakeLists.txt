find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

# Only the stable ABI is used, so one binary serves every Python from 3.10 on.
add_library(tilewright_launcher MODULE Launcher.cpp)
set_target_properties(tilewright_launcher PROPERTIES PREFIX "" OUTPUT_NAME _launcher SUFFIX .abi3.so)
target_compile_definitions(tilewright_launcher PRIVATE Py_LIMITED_API=0x030A0000)
target_compile_options(tilewright_launcher PRIVATE -fno-exceptions)
target_include_directories(tilewright_launcher PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(tilewright_launcher PRIVATE Python::Module tilewright tilewright_runtime)
target_link_options(tilewright_launcher PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--exclude-libs,ALL)

install(TARGETS tilewright tilewright_launcher tilewright-opt DESTINATION tilewright)
