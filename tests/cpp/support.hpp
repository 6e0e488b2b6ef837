/* The system tests' harness for C++. CHECK and its kin throw, so that destructors run before cmocka
 * jumps out of a test. */
#ifndef TESTS_CPP_SUPPORT_HPP
#define TESTS_CPP_SUPPORT_HPP

#include <ncs.hpp>

#include <future>
#include <thread>
#include <vector>

#include "tests/cpp/lab.pb.h"

#include <jansson.h>
#define _Noreturn [[noreturn]]
extern "C" {
#include "tests/system/keys.h"
#include "tests/system/shim/usage.h"
}

using namespace std::chrono_literals;
using lab::Alarm;
using lab::Reading;
using Numbers = std::vector<std::int64_t>;

inline constexpr std::chrono::milliseconds patience(PATIENCE_MS);

inline void check_that(bool holds, const std::string &what, int line) {
    if (!holds) throw std::logic_error("line " + std::to_string(line) + ": " + what);
}

inline bool has(const std::string &text, const std::string &part) {
    return text.find(part) != std::string::npos;
}

template <class Kind, class Call> void check_throws(const Call &call, const char *part, int line) {
    try {
        call();
    } catch (const Kind &error) {
        return check_that(has(error.what(), part), error.what(), line);
    }
    check_that(false, "nothing was thrown", line);
}

template <class Condition> void await(const Condition &holds, const char *what, int line) {
    for (std::int64_t deadline = now_ms() + PATIENCE_MS; !holds(); pause_ms(1))
        check_that(now_ms() < deadline, what, line);
}

#define CHECK(...) check_that(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define CHECK_THROWS(Kind, part, ...) check_throws<ncs::Kind>([&] { __VA_ARGS__; }, part, __LINE__)
#define AWAIT(...) await([&] { return __VA_ARGS__; }, #__VA_ARGS__, __LINE__)

template <void (*Test)(site *)> void run_caught(site *s) {
    const char *complaint = nullptr;
    try {
        Test(s);
    } catch (const std::exception &error) {
        complaint = site_format(s, "%s", error.what());
    }
    if (complaint) FAIL("%s", complaint);
}

template <void (*Test)(site *), bool Local> CMUnitTest entry(const char *name) noexcept {
    static site own;
    own.test = run_caught<Test>;
    own.local = Local;
    return {name, site_run_test, site_setup, site_teardown, &own};
}

#undef SITE_TEST
#undef LOCAL_TEST
#define SITE_TEST(function) entry<function, false>(#function)
#define LOCAL_TEST(function) entry<function, true>(#function "_locally")

/* What other threads tell a test. */
template <class Item> class Notes {
  public:
    void add(Item item) {
        const std::lock_guard<std::mutex> held(lock_);
        items_.push_back(std::move(item));
    }
    std::vector<Item> all() const {
        const std::lock_guard<std::mutex> held(lock_);
        return items_;
    }
    std::size_t count(const std::string &part) const {
        const std::vector<Item> items = all();
        return std::count_if(items.begin(), items.end(),
                             [&](const Item &each) { return has(each, part); });
    }

  private:
    mutable std::mutex lock_;
    std::vector<Item> items_;
};

/* A started site with a client, its log, and a place for the numbers that handlers see. */
struct Scene {
    explicit Scene(site *s) : client(start(s, log)) {
    }
    static ncs::Client start(site *s, const std::shared_ptr<Notes<std::string>> &lines) {
        site_start(s);
        ncs::ClientOptions options;
        options.timeout = patience;
        options.idle = options.check_interval = 100ms;
        options.log = [lines](ncs::LogLevel, const std::string &line) { lines->add(line); };
        return ncs::Client(s->naming_endpoint, options);
    }
    ncs::Consumer<> listen(ncs::ConsumerOptions options = {}) {
        ncs::Consumer consumer(client, "lab", std::move(options));
        consumer.subscribe([this](const Reading &reading) { seen.add(reading.number()); });
        consumer.ready();
        return consumer;
    }

    Notes<std::int64_t> seen;
    std::shared_ptr<Notes<std::string>> log = std::make_shared<Notes<std::string>>();
    ncs::Client client;
};

/* The same with a persistent channel, a supplier, and a durable name that is owed its events. */
struct Archive : Scene {
    explicit Archive(site *s) : Scene(persistent(s)), supplier(client, "lab") {
        listen(durable());
    }
    static site *persistent(site *s) {
        site_configure(s, "lab", "EventReliability: Persistent\nRetention: 1h\n");
        return s;
    }
    static ncs::ConsumerOptions durable() {
        ncs::ConsumerOptions options;
        options.durable = "archive";
        return options;
    }
    /* What the next program with these options gets. */
    Numbers owed(ncs::ConsumerOptions options = durable()) const {
        Notes<std::int64_t> got;
        ncs::Consumer consumer(client, "lab", std::move(options));
        consumer.subscribe([&](const Reading &reading) { got.add(reading.number()); });
        consumer.ready();
        consumer.drain();
        return got.all();
    }
    std::string dead() const {
        ncs::DeadLetters page = client.dead_letters("lab");
        std::string all = page.json;
        while (page.next) all += (page = client.dead_letters("lab", "", "", page.next)).json;
        return all;
    }

    ncs::Supplier<> supplier;
};

/* Publishes the numbers 1 and 3, and between them a body whose alarm lacks its required text. */
inline void send_one_unreadable(site *s) {
    ncs_supplier *raw = open_supplier(site_client(s, nullptr), "lab", nullptr, nullptr);
    for (const char *body : {"\010\001", "\062\000", "\010\003"})
        CHECK(!ncs_publish_bytes(raw, ncs::detail::type_of<Reading>(), body, 2, nullptr));
    CHECK(!ncs_flush(raw, PATIENCE_MS));
}

inline Reading reading(std::int64_t number) {
    Reading made;
    made.set_number(number);
    return made;
}

inline Alarm alarm_of(const std::string &text) {
    Alarm made;
    made.set_text(text);
    return made;
}

inline void send(ncs::Supplier<> &supplier, const Numbers &numbers) {
    for (std::int64_t number : numbers) supplier.publish(reading(number));
    supplier.flush();
}

// Throws the future's exception, and keeps the future. Otherwise the other thread may destroy the
// exception, in an order that only a count inside libstdc++ ensures, which ThreadSanitizer cannot
// see.
template <typename Value> void await_failure(std::future<Value> failing) {
    static std::vector<std::shared_future<Value>> kept;
    kept.emplace_back(failing.share()).get();
}

#endif
