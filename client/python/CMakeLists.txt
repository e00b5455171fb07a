# The Python package's native part. pip runs this, so it needs no Bazel: only a C++20 compiler.
cmake_minimum_required(VERSION 3.20)
project(opkiln LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")
file(GLOB sources CONFIGURE_DEPENDS native/*.cc "${root}/client/runtime/*.cc"
     "${root}/client/runtime/cuda/*.cc")
nanobind_add_module(_native NOMINSIZE ${sources} "${root}/abi/artifact_codec.cc")
target_compile_features(_native PRIVATE cxx_std_20)
target_include_directories(_native PRIVATE "${root}")
target_link_libraries(_native PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# Descriptors, unlike generated modules, do not tie the package to one release of protobuf.
file(GLOB protos "${root}/proto/opkiln/v1/*.proto")
set(descriptors "${CMAKE_CURRENT_BINARY_DIR}/service.descriptors")
add_custom_command(
  OUTPUT "${descriptors}"
  COMMAND Python::Interpreter -m grpc_tools.protoc --include_imports
          "--descriptor_set_out=${descriptors}" opkiln/v1/bundle.proto -I.
  WORKING_DIRECTORY "${root}/proto"
  DEPENDS ${protos}
  VERBATIM)
add_custom_target(descriptors ALL DEPENDS "${descriptors}")

install(TARGETS _native LIBRARY DESTINATION opkiln)
install(FILES "${descriptors}" DESTINATION opkiln)
