/* Prints a fridge's temperature as it arrives, until it is interrupted. */
#include <csignal>
#include <iomanip>
#include <iostream>
#include <ncs.hpp>

#include "channel.h"
#include "fridge.pb.h"

int main() try {
    sigset_t stop; /* blocked, so that they wait for sigwait */
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, nullptr);

    ncs::Consumer consumer(FRIDGE_CHANNEL);
    consumer.subscribe([](const fridge::TemperatureDataBlockEvent &block, const ncs::Event &event) {
        std::cout << "event " << event.count << ": " << std::fixed << std::setprecision(1)
                  << block.absolute_diff() << " K from the reference" << std::endl;
    });
    consumer.ready();
    std::cerr << "ready\n";
    int signal_number = 0;
    sigwait(&stop, &signal_number);
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
