/* The C++ peer of the matrix test; test_matrix.c says what a peer does. */
#include <google/protobuf/util/message_differencer.h>
#include <iostream>
#include <ncs.hpp>

#include "tests/languages/matrix.pb.h"

static matrix::Observation observation(std::uint32_t n) {
    matrix::Observation made;
    made.set_number(n);
    made.set_wanted(n % 3 != 0);
    made.mutable_position()->set_azimuth(n + 0.1);
    made.mutable_position()->set_elevation(-1.5f);
    for (int sign : {-1, 0, 1}) made.add_offsets(sign * static_cast<std::int32_t>(n));
    made.add_track()->set_azimuth(1);
    made.add_track();
    (*made.mutable_counters())["größe"] = INT64_MIN;
    (*made.mutable_counters())["n"] = n;
    made.set_band(matrix::BAND_HIGH);
    if (n % 2)
        made.set_source("Sgr A* – 銀河 🔭");
    else
        made.set_catalog(0);
    made.set_largest(UINT64_MAX);
    made.set_exact((INT64_C(1) << 53) + 1);
    made.set_raw(std::string{'\0', '\xff'});
    return made;
}

/* In one piece, as two threads print. */
static void print(const std::string &words, std::uint32_t n) {
    std::cout << words + ' ' + std::to_string(n) + '\n' << std::flush;
}

int main() try {
    ncs::Supplier<matrix::Observation> supplier("matrix", {"cpp"});
    ncs::Consumer<matrix::Observation> consumer("matrix", {"cpp"});
    ncs::SubscribeOptions wanted;
    wanted.filter = "$.wanted == TRUE";
    consumer.subscribe(
        [](const auto &got, const ncs::Event &event) {
            using google::protobuf::util::MessageDifferencer;
            bool intact = MessageDifferencer::Equals(got, observation(got.number()));
            print((intact ? "got " : "bad ") + event.supplier, got.number());
        },
        wanted);
    consumer.ready();
    std::cerr << "ready\n";
    for (std::uint32_t first = 0, last = 0; std::cin >> first >> last;) {
        for (std::uint32_t n = first; n <= last; n++) supplier.publish(observation(n));
        supplier.flush(std::chrono::seconds(20));
        print("sent", last);
    }
    consumer.close();
    supplier.close();
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
