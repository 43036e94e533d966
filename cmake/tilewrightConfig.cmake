# Installed into the Python package. Defines tilewright::tilewright, the library of the C API.

if(NOT TARGET tilewright::tilewright)
  add_library(tilewright::tilewright SHARED IMPORTED)
  set_target_properties(tilewright::tilewright PROPERTIES
    IMPORTED_LOCATION "${CMAKE_CURRENT_LIST_DIR}/libtilewright.so"
    INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}/include")
endif()
