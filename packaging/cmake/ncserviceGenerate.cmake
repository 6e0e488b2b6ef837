# ncservice_generate(TARGET PROTOS FILE... [IMPORT_DIRS DIR...] [LANGUAGE C|CXX])
#
# Generates code for the files and all that they import, compiles it into TARGET, and gives TARGET
# and its users the headers and the library. Call it once for each language, in the folder that
# defines TARGET.

cmake_policy(PUSH)
cmake_policy(VERSION 3.16)

# CXX if the target has a C++ source, or if the project has no C.
function(_ncservice_language_of target result)
  get_target_property(sources ${target} SOURCES)
  if(NOT CMAKE_C_COMPILER_LOADED OR sources MATCHES "\\.(cc|cpp|cxx|c\\+\\+|C)(;|$)")
    set(${result} CXX PARENT_SCOPE)
  else()
    set(${result} C PARENT_SCOPE)
  endif()
endfunction()

function(ncservice_generate target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" LANGUAGE "PROTOS;IMPORT_DIRS")
  if(NOT TARGET "${target}" OR NOT arg_PROTOS OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "usage: ncservice_generate(TARGET PROTOS FILE... [IMPORT_DIRS DIR...] [LANGUAGE C|CXX])")
  endif()
  if(NOT arg_LANGUAGE)
    _ncservice_language_of(${target} arg_LANGUAGE)
  endif()
  if(NOT arg_LANGUAGE MATCHES "^(C|CXX)$" OR NOT CMAKE_${arg_LANGUAGE}_COMPILER_LOADED)
    message(FATAL_ERROR "LANGUAGE must be C or CXX, and enabled in project(), unlike ${arg_LANGUAGE}")
  endif()
  if(arg_LANGUAGE STREQUAL "CXX" AND NOT (TARGET ncservice::cpp AND TARGET protobuf::protoc))
    message(FATAL_ERROR "C++ code needs protobuf: install libprotobuf-dev and protobuf-compiler")
  endif()

  set(protos)
  set(folders)
  foreach(folder IN LISTS arg_IMPORT_DIRS)
    get_filename_component(folder "${folder}" ABSOLUTE)
    list(APPEND folders "${folder}")
  endforeach()
  foreach(proto IN LISTS arg_PROTOS)
    get_filename_component(proto "${proto}" ABSOLUTE)
    get_filename_component(folder "${proto}" DIRECTORY)
    list(APPEND protos "${proto}")
    list(APPEND folders "${folder}")
  endforeach()
  list(APPEND folders "${CMAKE_CURRENT_SOURCE_DIR}")
  list(REMOVE_DUPLICATES folders)
  list(TRANSFORM folders PREPEND -I OUTPUT_VARIABLE search)

  get_target_property(ncs ncservice::cli IMPORTED_LOCATION)
  # Remembered, so that a later build needs no such variable in its environment.
  if(DEFINED ENV{NCS_PROTOC} AND NOT NCS_PROTOC)
    set(NCS_PROTOC "$ENV{NCS_PROTOC}" CACHE STRING "The protoc that ncs generate runs" FORCE)
  endif()
  set(generate "${CMAKE_COMMAND}" -E env "NCS_PROTOC=${NCS_PROTOC}" "${ncs}" generate)
  execute_process(COMMAND ${generate} --list ${search} ${protos}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    RESULT_VARIABLE failed OUTPUT_VARIABLE names ERROR_VARIABLE errors
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(failed)
    message(FATAL_ERROR "cannot read the .proto files of ${target}; a folder to search for imports "
      "goes in IMPORT_DIRS (${ncs}: ${failed})\n${errors}")
  endif()
  string(REPLACE "\n" ";" names "${names}")

  set(inputs ${protos})
  foreach(name IN LISTS names)
    foreach(folder IN LISTS folders)
      if(EXISTS "${folder}/${name}")
        list(APPEND inputs "${folder}/${name}")
        break()
      endif()
    endforeach()
  endforeach()
  # An edit may add an import, and so a file to compile.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})

  set(out "${CMAKE_CURRENT_BINARY_DIR}/${target}_generated")
  file(MAKE_DIRECTORY "${out}")
  if(arg_LANGUAGE STREQUAL "C")
    # This file only declares the generator's options, and gets no code.
    list(REMOVE_ITEM names protobuf-c/protobuf-c.proto)
    set(endings .pb-c.c .pb-c.h)
    set(library ncservice::ncs)
    set(command ${generate} ${search} -o "${out}" ${protos})
  else()
    # libprotobuf holds the well-known types.
    list(FILTER names EXCLUDE REGEX "^google/protobuf/")
    set(endings .pb.cc .pb.h)
    set(library ncservice::cpp)
    set(command protobuf::protoc --experimental_allow_proto3_optional ${search}
      "--cpp_out=${out}" ${names})
  endif()

  set(outputs)
  foreach(ending IN LISTS endings)
    list(TRANSFORM names REPLACE "\\.proto$" "${ending}" OUTPUT_VARIABLE files)
    list(TRANSFORM files PREPEND "${out}/")
    list(APPEND outputs ${files})
  endforeach()
  add_custom_command(OUTPUT ${outputs} COMMAND ${command} DEPENDS ${inputs} "${ncs}"
    WORKING_DIRECTORY "${out}" COMMENT "Generating ${arg_LANGUAGE} code for ${target}" VERBATIM)
  target_sources(${target} PRIVATE ${outputs})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${out}>")
  # As properties, which suit a project that uses either form of target_link_libraries.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${library})
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${library})
endfunction()

cmake_policy(POP)
