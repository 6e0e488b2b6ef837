# A project of its own, which builds against an installed ncservice:
#
#   cmake -S examples/cmake -B /tmp/mount && cmake --build /tmp/mount
cmake_minimum_required(VERSION 3.16)
project(mount C CXX)

find_package(ncservice 0.2 REQUIRED COMPONENTS cpp)

add_executable(supplier supplier.c)
ncservice_generate(supplier PROTOS proto/lab/mount.proto IMPORT_DIRS proto)
target_link_libraries(supplier PRIVATE ncservice::ncs)

add_executable(consumer consumer.cpp)
ncservice_generate(consumer PROTOS proto/lab/mount.proto IMPORT_DIRS proto)
target_link_libraries(consumer PRIVATE ncservice::cpp)
