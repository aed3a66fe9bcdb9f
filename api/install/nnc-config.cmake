# find_package(nnc) gives the library nnc::nnc, the program nnc::command, and nnc_add_model.

if(NOT TARGET nnc::nnc)
  get_filename_component(_nnc_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(nnc::nnc SHARED IMPORTED)
  set_target_properties(nnc::nnc PROPERTIES
    IMPORTED_LOCATION "${_nnc_prefix}/lib/libnnc.so.0"
    INTERFACE_INCLUDE_DIRECTORIES "${_nnc_prefix}/include")
  if(CMAKE_CXX_COMPILER_LOADED)
    set_target_properties(nnc::nnc PROPERTIES INTERFACE_COMPILE_FEATURES cxx_std_17)
  endif()
  add_executable(nnc::command IMPORTED)
  set_target_properties(nnc::command PROPERTIES IMPORTED_LOCATION "${_nnc_prefix}/bin/nnc")
  unset(_nnc_prefix)
endif()

# nnc_add_model(NAME MODEL file [EMBED_PARAMS] [WITH_C] [DISPATCH] [FLAGS flag...] [DEPENDS file...])
#
# Makes NAME a static library of the model's generated code, with the header NAME.h. Its property
# NNC_PARAMS is the parameter file. FLAGS go to `nnc compile`, and DEPENDS lists other files that it
# reads.
function(nnc_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "EMBED_PARAMS;WITH_C;DISPATCH" "MODEL" "FLAGS;DEPENDS")
  if(NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Usage: nnc_add_model(NAME MODEL file [EMBED_PARAMS] [WITH_C] "
                        "[DISPATCH] [FLAGS flag...] [DEPENDS file...])")
  endif()
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "nnc_add_model needs C++: add CXX to the project's languages")
  endif()
  if(NOT name MATCHES "^[A-Za-z][A-Za-z0-9_]*$")
    message(FATAL_ERROR "nnc_add_model: '${name}' cannot name a C++ namespace")
  endif()

  get_filename_component(model "${arg_MODEL}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.nnc")
  set(outputs "${folder}/${name}.cc" "${folder}/${name}.h" "${folder}/${name}.params")
  if(arg_EMBED_PARAMS)
    list(APPEND arg_FLAGS --embed-params)
  endif()
  if(arg_DISPATCH)
    list(APPEND arg_FLAGS --dispatch)
  endif()
  if(arg_WITH_C)
    list(APPEND arg_FLAGS --with-c)
    list(APPEND outputs "${folder}/${name}_c.h")
  endif()

  add_custom_command(
    OUTPUT ${outputs}
    COMMAND nnc::command compile "${model}" --name ${name} -o "${folder}" ${arg_FLAGS}
    DEPENDS "${model}" "$<TARGET_FILE:nnc::command>" ${arg_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Generating C++ for ${name}"
    VERBATIM)
  add_library(${name} STATIC ${outputs})
  target_include_directories(${name} PUBLIC "${folder}")
  target_compile_features(${name} PUBLIC cxx_std_17)
  # With no build type, CMake would leave the kernels unoptimized.
  target_compile_options(${name} PRIVATE "$<$<CONFIG:>:-O2>")
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    NNC_PARAMS "${folder}/${name}.params")
endfunction()
