# Makes a project include gogpu's module. The build tree gets its own copy, so
# that it keeps working without the stand-in toolkit.
set(GOGPU_EXECUTABLE [==[%s]==] CACHE FILEPATH "The gogpu program")
set(_gogpu_module "${CMAKE_BINARY_DIR}/gogpu-exec.cmake")
configure_file("${CMAKE_CURRENT_LIST_DIR}/gogpu.cmake" "${_gogpu_module}" COPYONLY)
if(CMAKE_VERSION VERSION_LESS 3.24)
  set(CMAKE_PROJECT_INCLUDE_BEFORE "${_gogpu_module}" CACHE FILEPATH "Included before each project()")
else()
  set(_gogpu_includes $CACHE{CMAKE_PROJECT_TOP_LEVEL_INCLUDES} "${_gogpu_module}")
  list(REMOVE_DUPLICATES _gogpu_includes)
  set(CMAKE_PROJECT_TOP_LEVEL_INCLUDES "${_gogpu_includes}" CACHE STRING "Included by the first project()" FORCE)
endif()

# A preset's settings are not known yet, so there the module waits for project().
if(NOT DEFINED CACHE{CMAKE_CUDA_ARCHITECTURES} AND "$ENV{GOGPU_PRESET}" STREQUAL "")
  set(_gogpu_preloading TRUE)
  include("${CMAKE_CURRENT_LIST_DIR}/gogpu.cmake")
endif()
