/* One call of a handler: its events, and the outcome of its return or its exception. */
#ifndef NCS_CALL_HPP
#define NCS_CALL_HPP

#include <ncs/core.hpp>
#include <ncs/event.hpp>

#include <exception>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace ncs::detail {

/* The events of one call of a handler, or of receive_batch, on their way to the program. Those from
 * the first on get a Settlement each, which then answers for them. */
class Call {
  public:
    using Settlements = std::vector<std::shared_ptr<Settlement>>;

    /* `settlements` may have one that the last call left for reuse. */
    Call(Core &core, const ncs_event *const *events, std::size_t count,
         Settlements &settlements) noexcept
        : core_(core), events_(events), count_(count), settlements_(settlements) {
    }

    /* Runs a handler, from which no exception may pass into C. */
    template <class Work> void run(const Work &work) noexcept {
        current() = this;
        try {
            core_.handling = ncs_event_channel(events_[0]);
            work();
        } catch (const Retry &wish) {
            settle({NCS_OUTCOME_RETRY, wish.what(), wish.delay_ms_});
        } catch (const Reject &wish) {
            settle({NCS_OUTCOME_REJECT, wish.what()});
        } catch (const std::exception &error) {
            fail(error.what());
        } catch (...) {
            fail("it threw no std::exception");
        }
        current() = nullptr;
    }

    /* Calls a handler. For a responder, a message that it returns is the reply. */
    template <class Handler, class... Arguments>
    void invoke(Handler &handler, Arguments &&...arguments) {
        if constexpr (is_generated<std::decay_t<std::invoke_result_t<Handler &, Arguments...>>>) {
            owes_reply_ = core_.responds;
            const auto &reply = handler(std::forward<Arguments>(arguments)...);
            if (owes_reply_ && given_)
                settlements_[0]->reply(reply);
            else if (owes_reply_ && count_)
                set_reply(events_[0], reply);
        } else {
            handler(std::forward<Arguments>(arguments)...);
        }
    }

    /* libncs takes a handler that closes its own consumer to have finished. That does not hold for
     * one that is calling exit, dealing with an exception, or yet to return its reply. */
    static void before_closing(const Core &closing) noexcept {
        Call *call = current();
        if (!call || call->core_.holds) return;
        if (&closing != &call->core_ && &closing != call->core_.parent.get()) return;
        if (registry().exiting)
            call->settle({NCS_OUTCOME_RETRY, "the program exited in the handler"});
        else if (std::uncaught_exceptions() || std::current_exception())
            call->settle({NCS_OUTCOME_RETRY, "the handler closed its consumer on an exception"});
        else if (call->owes_reply_)
            call->settle({NCS_OUTCOME_RETRY, "the handler closed its responder before it replied"});
    }

    /* Settles all that the program has not. */
    void settle(const Outcome &outcome) noexcept {
        for (std::size_t i = 0; i < given_; i++) settlements_[i]->settle(outcome);
        for (std::size_t i = given_; i < count_; i++) settle_bare(events_[i], outcome);
        count_ = given_;
    }

    /* For a call with one event. False if its body does not parse, which settles it. */
    template <class Message> bool parse(Message &message) {
        if (parses(events_[0], message)) return true;
        settle({NCS_OUTCOME_UNREADABLE, complaint<Message>().c_str()});
        return false;
    }

    /* For the same. An Event that is lent again and again keeps its Settlement. */
    void give(Event &event, bool as_view) {
        if (settlements_.empty()) {
            event.settlement_ = add_settlement();
        } else {
            settlements_[0]->lend(events_[given_++]);
        }
        event.read(events_[0], as_view);
    }
    void take_back(Event &event) noexcept {
        constexpr long ours = 2;
        if (event.view.handle()) event.view = {};
        if (!core_.holds && event.settlement_.use_count() == ours) return;
        event.settlement_.reset();
        end();
    }

    /* Leaves out the events whose bodies do not parse. A polled consumer's batch may mix
     * subscriptions, and those that want views have a `user`. */
    template <class Message> Batch<Message> gather(bool as_view) {
        Batch<Message> batch;
        batch.items_.reserve(count_);
        settlements_.reserve(count_);
        while (given_ < count_) {
            const ncs_event *next = events_[given_];
            auto &item = batch.items_.emplace_back();
            Event &event = Batch<Message>::event_of(item);
            event.settlement_ = add_settlement();
            event.read(next, as_view || (core_.polled && ncs_event_user(next)));
            if constexpr (!std::is_same_v<Message, Event>) {
                if (event.type != ncs_type_name(type_of<Message>()))
                    throw InvalidError("a " + event.type + " came for a batch of " +
                                       type_name<Message>() + "; receive a Batch<> instead");
                if (parses(next, item.message)) continue;
                event.settle({NCS_OUTCOME_UNREADABLE, complaint<Message>().c_str()});
                batch.items_.pop_back();
            }
        }
        return batch;
    }

    /* From here on, only the program's copies answer for the events. */
    void end() noexcept {
        for (const auto &each : settlements_) each->end_loan();
        settlements_.clear();
    }

  private:
    static Call *&current() noexcept {
        static thread_local Call *call = nullptr;
        return call;
    }

    template <class Message> static std::string complaint() {
        return "a body does not parse as " + type_name<Message>();
    }

    const std::shared_ptr<Settlement> &add_settlement() {
        if (settlements_.capacity() == given_) settlements_.reserve(count_);
        settlements_.push_back(
            std::make_shared<Settlement>(events_[given_], core_.holds, core_.process));
        return settlements_[given_++];
    }

    void settle_bare(const ncs_event *event, const Outcome &outcome) const noexcept {
        outcome.mark(event);
        if (core_.holds) ncs_event_release(&event);
    }

    void fail(const char *reason) noexcept {
        core_.note_failed_handler(reason);
        settle({NCS_OUTCOME_RETRY, reason});
    }

    Core &core_;
    const ncs_event *const *events_;
    std::size_t count_, given_ = 0;
    bool owes_reply_ = false;
    Settlements &settlements_;
};

} // namespace ncs::detail

#endif
