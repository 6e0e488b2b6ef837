// Prints where the mount points, until Enter is pressed.
#include <iostream>
#include <ncs.hpp>

#include "lab/mount.pb.h"

int main() try {
    ncs::Consumer consumer("mount");
    consumer.subscribe([](const lab::Pointing &pointing) {
        std::cout << "azimuth " << pointing.direction().azimuth();
        if (pointing.has_wind()) std::cout << ", wind " << pointing.wind();
        std::cout << std::endl;
    });
    consumer.ready();
    std::cerr << "ready\n";
    std::cin.get();
    consumer.drain();
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
