# find_package(ncservice) gives:
#
#   ncservice::ncs        the C library, with protobuf-c
#   ncservice::cpp        the C++ header, with protobuf; only if C++ is enabled and protobuf is found
#   ncservice::cli        the program ncs
#   ncservice_generate()  code from .proto files; see ncserviceGenerate.cmake
#
# The component "cpp" makes the second of these a requirement.

if(CMAKE_VERSION VERSION_LESS 3.16)
  set(ncservice_FOUND FALSE)
  set(ncservice_NOT_FOUND_MESSAGE "ncservice needs CMake 3.16 or later")
  return()
endif()

find_path(ncservice_PROTOBUF_C_INCLUDE_DIR protobuf-c/protobuf-c.h)
find_library(ncservice_PROTOBUF_C_LIBRARY protobuf-c)
mark_as_advanced(ncservice_PROTOBUF_C_INCLUDE_DIR ncservice_PROTOBUF_C_LIBRARY)
if(NOT ncservice_PROTOBUF_C_INCLUDE_DIR OR NOT ncservice_PROTOBUF_C_LIBRARY)
  set(ncservice_FOUND FALSE)
  set(ncservice_NOT_FOUND_MESSAGE
      "ncservice needs protobuf-c: install libprotobuf-c-dev or protobuf-c-devel")
  return()
endif()

if(NOT TARGET ncservice::ncs)
  # Paths start from this file, so the installed tree may be moved. /lib may be a link to /usr/lib.
  get_filename_component(_ncservice_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_ncservice_lib "${_ncservice_here}/../.." ABSOLUTE)
  get_filename_component(_ncservice_include "${_ncservice_lib}/@INCLUDEDIR@" ABSOLUTE)
  get_filename_component(_ncservice_bin "${_ncservice_lib}/@BINDIR@" ABSOLUTE)

  add_library(ncservice::ncs SHARED IMPORTED)
  set_target_properties(ncservice::ncs PROPERTIES
    IMPORTED_LOCATION "${_ncservice_lib}/libncs.so.@SOVERSION@"
    IMPORTED_SONAME "libncs.so.@SOVERSION@"
    INTERFACE_INCLUDE_DIRECTORIES "${_ncservice_include};${ncservice_PROTOBUF_C_INCLUDE_DIR}"
    INTERFACE_LINK_LIBRARIES "${ncservice_PROTOBUF_C_LIBRARY}")

  add_executable(ncservice::cli IMPORTED)
  set_target_properties(ncservice::cli PROPERTIES IMPORTED_LOCATION "${_ncservice_bin}/ncs")
endif()

if(CMAKE_CXX_COMPILER_LOADED AND NOT TARGET ncservice::cpp)
  find_package(Threads QUIET)
  if(NOT TARGET protobuf::libprotobuf)
    # Only protobuf's own package, where there is one, knows the libraries that it needs.
    find_package(Protobuf CONFIG QUIET)
  endif()
  if(NOT TARGET protobuf::libprotobuf)
    find_package(Protobuf MODULE QUIET)
  endif()
  if(TARGET protobuf::libprotobuf AND TARGET Threads::Threads)
    add_library(ncservice::cpp INTERFACE IMPORTED)
    set_target_properties(ncservice::cpp PROPERTIES
      INTERFACE_COMPILE_FEATURES cxx_std_17
      INTERFACE_LINK_LIBRARIES "ncservice::ncs;protobuf::libprotobuf;Threads::Threads")
  endif()
endif()

foreach(_ncservice_component IN LISTS ncservice_FIND_COMPONENTS)
  if(TARGET ncservice::${_ncservice_component})
    set(ncservice_${_ncservice_component}_FOUND TRUE)
  elseif(ncservice_FIND_REQUIRED_${_ncservice_component})
    set(ncservice_FOUND FALSE)
    string(CONCAT ncservice_NOT_FOUND_MESSAGE
      "ncservice lacks the component \"${_ncservice_component}\". The component \"cpp\" needs the "
      "language CXX, and libprotobuf-dev or protobuf-devel")
  endif()
endforeach()

include("${CMAKE_CURRENT_LIST_DIR}/ncserviceGenerate.cmake")
