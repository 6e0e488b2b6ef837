/* Publishes a fridge's temperature four times a second, until it is interrupted. */
#include <csignal>
#include <iostream>
#include <ncs.hpp>
#include <thread>

#include "channel.h"
#include "fridge.pb.h"

static volatile std::sig_atomic_t stopping;

extern "C" void stop(int signal_number) {
    stopping = signal_number;
}

int main() try {
    std::signal(SIGINT, stop);
    std::signal(SIGTERM, stop);
    ncs::Supplier<fridge::TemperatureDataBlockEvent> supplier(FRIDGE_CHANNEL);
    for (int step = 0; !stopping; step = (step + 1) % 8) {
        fridge::TemperatureDataBlockEvent block;
        block.set_absolute_diff(3.5f - 0.5f * static_cast<float>(step));
        if (block.absolute_diff() == 0) block.set_status(fridge::ATREF);
        supplier.publish(block);
        std::this_thread::sleep_for(std::chrono::milliseconds(250));
    }
    supplier.close(); /* flushes, and throws where the destructor would only log */
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
