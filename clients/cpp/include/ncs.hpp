/* The C++17 client: move-only suppliers and consumers of the classes that protoc --cpp_out makes.
 *
 * It is a thin layer over libncs, whose headers say what each call and option promises. Any thread
 * may make any call, also from a handler. Failures are thrown as ncs::Error, except by destructors,
 * which log them, and by a real-time publish, which returns them. */
#ifndef NCS_HPP
#define NCS_HPP

#include <ncs/client.hpp>
#include <ncs/consumer.hpp>
#include <ncs/history.hpp>
#include <ncs/realtime.hpp>
#include <ncs/supplier.hpp>

#endif
