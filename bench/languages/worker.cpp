/* The C++ worker of the case "languages"; bench/methods/languages.c says what a worker does. */
#include <future>
#include <iostream>
#include <ncs.hpp>
#include <thread>

#include "bench/languages/status.pb.h"

using namespace std::chrono_literals;

static void consume(std::uint64_t warm, std::uint64_t count) {
    std::promise<double> seconds;
    std::uint64_t next = 0;
    ncs::Time started;
    ncs::Consumer consumer("bench");
    consumer.subscribe([&](const bench::MountStatus &status, const ncs::Event &event) {
        if (status.sequence() != next) {
            std::cerr << "event " << status.sequence() << " came in place of " << next << '\n';
            std::_Exit(EXIT_FAILURE);
        }
        if (next == warm) started = event.time;
        if (++next == warm + count)
            seconds.set_value(
                std::chrono::duration<double>(std::chrono::system_clock::now() - started).count());
    });
    consumer.ready();
    std::cout << "ready" << std::endl;
    const double rate = static_cast<double>(count) / seconds.get_future().get();
    std::cout << "rate " << std::llround(rate) << std::endl;
}

static void supply(std::uint64_t warm, std::uint64_t count) {
    bench::MountStatus mount;
    mount.set_sent(1);
    mount.set_antenna("DV01");
    mount.set_azimuth(182.5);
    mount.set_elevation(47.25);
    mount.set_azimuth_error(0.002);
    mount.set_elevation_error(-0.001);
    mount.set_mode(3);
    mount.set_on_source(true);
    mount.set_note(std::string(66, 'n'));
    ncs::Supplier supplier("bench");
    const auto publish = [&](std::uint64_t first, std::uint64_t end) {
        for (std::uint64_t sequence = first; sequence < end; sequence++) {
            mount.set_sequence(sequence);
            supplier.publish(mount);
        }
        supplier.flush(30s);
    };
    publish(0, warm);
    std::this_thread::sleep_for(300ms);
    publish(warm, warm + count);
}

int main(int argc, char **argv) try {
    if (argc != 4) {
        std::cerr << "usage: worker-cpp supply|consume WARM COUNT\n";
        return 2;
    }
    const auto work = std::string_view(argv[1]) == "supply" ? supply : consume;
    work(std::stoull(argv[2]), std::stoull(argv[3]));
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
