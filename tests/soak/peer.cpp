/* The C++ peer of the soak; cast.h says what a peer does. */
#include <cstdio>
#include <iostream>
#include <map>
#include <ncs.hpp>
#include <sstream>

#include "tests/languages/matrix.pb.h"

namespace {

using matrix::Observation;
using namespace std::chrono_literals;

/* In one piece, as several threads print. */
template <class... Words> void say(const Words &...words) {
    std::ostringstream line;
    ((line << words << ' '), ...) << '\n';
    std::fputs(line.str().c_str(), stdout);
}

std::string raw(std::uint32_t number, std::size_t size) {
    std::string bytes(size, static_cast<char>(number % 128));
    return bytes;
}

enum Outcome { handled, retried, rejected };

Outcome fallible_outcome(const ncs::Event &event) {
    if (event.position % 29 == 0 && event.deliveries <= 2) return retried;
    return event.position % 41 == 0 ? rejected : handled;
}

struct Peer {
    std::optional<ncs::Client> client;
    std::map<int, ncs::Supplier<Observation>> suppliers;
    std::map<int, ncs::Consumer<Observation>> consumers;
    std::uint32_t published = 0;

    void connect() {
        ncs::ClientOptions options;
        options.timeout = 2s;
        options.idle = options.check_interval = 500ms;
        client.emplace("", options);
    }

    void supply(int id, const ncs::Client &through, std::istream &words) {
        std::string channel;
        words >> channel;
        ncs::SupplierOptions options;
        options.on_fate = [id](ncs::Fate fate, auto first, auto count, const auto &reason) {
            say("fate", id, static_cast<int>(fate), first, count, reason);
        };
        suppliers.try_emplace(id, through, channel, options);
    }

    void consume(int id, const ncs::Client &through, std::istream &words) {
        std::string channel, kind, share, manner;
        ncs::ConsumerOptions options;
        words >> channel >> kind >> options.name >> share >> manner;
        if (kind == "durable") options.durable = options.name;
        if (kind == "worker") options.group = "crew";
        if (kind == "replay") options.from = ncs::From::start;
        options.on_loss = [id](const ncs::Loss &loss) {
            say("lost", id, loss.count, loss.message);
        };
        ncs::Consumer<Observation> consumer(through, channel, options);
        consumer.subscribe(
            [id, sure = manner == "sure"](const Observation &got, const ncs::Event &event) {
                Outcome outcome = sure ? handled : fallible_outcome(event);
                say("got", id, got.number(), event.redelivered,
                    got.raw() == raw(got.number(), static_cast<std::size_t>(got.exact())), outcome,
                    event.position);
                if (outcome == retried) throw ncs::Retry("not yet", 1ms);
                if (outcome == rejected) throw ncs::Reject("not this one");
            },
            {"", share == "some" ? "$.wanted == TRUE" : ""});
        consumer.ready();
        consumers.emplace(id, std::move(consumer));
    }

    void publish(int id, std::istream &words) {
        std::uint32_t first = 0, count = 0, size = 0;
        for (words >> first >> count >> size; published < count; published++) {
            Observation event;
            event.set_number(first + published);
            event.set_wanted(event.number() % 3 != 0);
            event.set_exact(size);
            event.set_raw(raw(event.number(), size));
            ncs::PublishOptions options;
            options.header = {{"Priority", event.number() % 4}};
            suppliers.at(id).publish(event, options);
        }
    }

    void obey(std::istream &words) {
        std::string verb;
        int id = 0;
        words >> verb >> id;
        published = 0;
        if (verb == "connect") connect();
        if (verb == "supply" && client) supply(id, *client, words);
        if (verb == "consume" && client) consume(id, *client, words);
        if (verb == "publish") publish(id, words);
        if (verb == "flush") suppliers.at(id).flush();
        if (verb == "drain") consumers.at(id).drain();
        if (verb == "suspend") consumers.at(id).suspend();
        if (verb == "resume") consumers.at(id).resume();
        if (verb != "close") return;
        if (auto taken = suppliers.extract(id)) taken.mapped().close();
        if (auto taken = consumers.extract(id)) taken.mapped().close();
    }
};

} // namespace

int main() try {
    setlinebuf(stdout);
    Peer peer;
    for (std::string line; std::getline(std::cin, line);) {
        std::istringstream words(line);
        try {
            peer.obey(words);
            say("done", peer.published);
        } catch (const ncs::Error &error) {
            say("failed", peer.published, error.what());
        }
    }
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
