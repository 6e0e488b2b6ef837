/* Evaluates a filter's tree for one event. The first failure ends the run. */
#include "ncservice/filter/lookup.h"

#include "base/macros.h"

/* memmem is much faster as a rule, but not for a text that nearly matches everywhere. */
enum { BYTES_SEARCHED_PER_STEP = 2 };

static filter_result decide(const filter_evaluation *evaluation, const filter_node *node);
static bool calculate(const filter_evaluation *evaluation, const filter_node *chain,
                      filter_value *total);

static filter_result result_of(bool truth) {
    return truth ? FILTER_MATCH : FILTER_NO_MATCH;
}

static filter_result mismatch(const filter_evaluation *evaluation, fault_reason reason,
                              const filter_node *node, value_kind left, value_kind right) {
    evaluation_fail(evaluation, reason, node, left, right);
    return FILTER_FAILED;
}

static inline bool evaluate(const filter_evaluation *evaluation, const filter_node *node,
                            filter_value *value) {
    evaluation->work->steps++;
    if (!evaluation_may_go_on(evaluation, node)) return false;
    if (node->kind == NODE_LITERAL) {
        *value = node->literal;
        return true;
    }
    if (node->kind == NODE_PATH) return evaluation_look_up(evaluation, node, value);
    if (node->kind == NODE_ARITHMETIC) return calculate(evaluation, node, value);
    filter_result result = decide(evaluation, node);
    *value = value_boolean(result == FILTER_MATCH);
    return result != FILTER_FAILED;
}

static bool calculate(const filter_evaluation *evaluation, const filter_node *chain,
                      filter_value *total) {
    static const fault_reason reasons[] = {[OUTCOME_MISMATCH] = FAULT_ARITHMETIC,
                                           [OUTCOME_OVERFLOW] = FAULT_OVERFLOW,
                                           [OUTCOME_ZERO_DIVISOR] = FAULT_ZERO_DIVISOR};
    const char *text = evaluation->bound->source->text;
    if (!evaluate(evaluation, chain->operands, total)) return false;
    for (const filter_node *node = chain->operands->next; node; node = node->next) {
        filter_value operand;
        if (!evaluate(evaluation, node, &operand)) return false;
        value_outcome outcome =
            value_calculate(total, text[node->joint], &operand, evaluation->work);
        if (outcome)
            return evaluation_fail(evaluation, reasons[outcome], node, total->kind, operand.kind);
    }
    return true;
}

/* If the node is a path to an enum, the label of that enum which its opposite names. */
static const model_label *label_opposite(const filter_evaluation *evaluation,
                                         const filter_node *node) {
    return node->kind == NODE_PATH ? evaluation->bound->routes[node->number].label : NULL;
}

/* A property may hide the enum's field, so only the event tells whether the word is a label. */
static bool evaluate_labelled(const filter_evaluation *evaluation, const filter_node *path,
                              filter_value *value, filter_value *opposite) {
    if (!evaluation_may_go_on(evaluation, path) || !evaluation_look_up(evaluation, path, value))
        return false;
    if (value->kind != VALUE_ENUM && value->kind != VALUE_LIST)
        return evaluate(evaluation, path->opposite, opposite);
    *opposite = value_integer(label_opposite(evaluation, path)->number);
    return true;
}

static filter_result decide_comparison(const filter_evaluation *evaluation,
                                       const filter_node *node) {
    const filter_node *left = node->operands, *right = left->next;
    filter_value one, other;
    bool known = label_opposite(evaluation, left)
                     ? evaluate_labelled(evaluation, left, &one, &other)
                 : label_opposite(evaluation, right)
                     ? evaluate_labelled(evaluation, right, &other, &one)
                     : evaluate(evaluation, left, &one) && evaluate(evaluation, right, &other);
    if (!known) return FILTER_FAILED;
    value_order order = one.kind <= VALUE_INTEGER && other.kind <= VALUE_INTEGER
                            ? value_compare_whole(&one, &other)
                            : value_compare(&one, &other, evaluation->work);
    if (order == ORDER_MISMATCH)
        return mismatch(evaluation, FAULT_COMPARISON, right, one.kind, other.kind);
    return result_of(order & node->holds_for);
}

static filter_result decide_in(const filter_evaluation *evaluation, const filter_node *node) {
    const filter_node *path = node->operands->next;
    const model_label *label = label_opposite(evaluation, path);
    filter_value wanted;
    if (label)
        wanted = value_integer(label->number);
    else if (!evaluate(evaluation, node->operands, &wanted))
        return FILTER_FAILED;
    return evaluation_search(evaluation, path, &wanted);
}

static filter_result decide_substring(const filter_evaluation *evaluation,
                                      const filter_node *node) {
    const filter_node *left = node->operands, *right = left->next;
    filter_value part, whole;
    if (!evaluate(evaluation, left, &part) || !evaluate(evaluation, right, &whole))
        return FILTER_FAILED;
    if (part.kind != VALUE_STRING || whole.kind != VALUE_STRING)
        return mismatch(evaluation, FAULT_SUBSTRING, right, part.kind, whole.kind);
    if (part.size > whole.size) return FILTER_NO_MATCH;
    evaluation->work->steps += (part.size + whole.size) / BYTES_SEARCHED_PER_STEP;
    if (!evaluation_may_go_on(evaluation, node)) return FILTER_FAILED;
    return result_of(memmem(whole.text, whole.size, part.text, part.size) != NULL);
}

/* Goes on for as long as the operands give `undecided`. */
static filter_result decide_chain(const filter_evaluation *evaluation, const filter_node *chain,
                                  filter_result undecided) {
    filter_result result = undecided;
    for (const filter_node *node = chain->operands; node && result == undecided; node = node->next)
        result = decide(evaluation, node);
    return result;
}

static filter_result decide(const filter_evaluation *evaluation, const filter_node *node) {
    filter_value value;
    switch (node->kind) {
    case NODE_COMPARISON:
        return decide_comparison(evaluation, node);
    case NODE_AND:
        return decide_chain(evaluation, node, FILTER_MATCH);
    case NODE_OR:
        return decide_chain(evaluation, node, FILTER_NO_MATCH);
    case NODE_IN:
        return decide_in(evaluation, node);
    case NODE_SUBSTRING:
        return decide_substring(evaluation, node);
    case NODE_EXIST:
        if (!evaluation_may_go_on(evaluation, node)) return FILTER_FAILED;
        if (evaluation_look_up(evaluation, node->operands, &value)) return FILTER_MATCH;
        return evaluation->fault->reason == FAULT_WORK ? FILTER_FAILED : FILTER_NO_MATCH;
    case NODE_NOT: {
        filter_result result = decide(evaluation, node->operands);
        return result == FILTER_FAILED ? result : result_of(result == FILTER_NO_MATCH);
    }
    default:
        if (!evaluate(evaluation, node, &value)) return FILTER_FAILED;
        if (value.kind == VALUE_BOOLEAN) return result_of(value.magnitude);
        return mismatch(evaluation, FAULT_NOT_BOOLEAN, node, value.kind, 0);
    }
}

static uint64_t most_steps(const filter_event *event) {
    uint64_t size = (uint64_t)event->envelope_size + event->body_size;
    return MIN(FILTER_BASE_STEPS + FILTER_STEPS_PER_BYTE * size, (uint64_t)FILTER_MAX_STEPS);
}

filter_result filter_run_shared(const bound_filter *bound, const filter_event *event,
                                uint64_t *steps, filter_fault *fault) {
    /* A run may pass its limit by one pass over the event, which the next runs do not pay for. */
    uint64_t own = most_steps(event), left = 2 * own - MIN(*steps, 2 * own);
    body_work work = {.limit = MIN(own, left)};
    const filter_evaluation evaluation = {bound, event, fault, &work};
    filter_result result = decide(&evaluation, bound->source->root);
    *steps += MIN(work.steps, work.limit);
    if (result == FILTER_FAILED && fault->reason == FAULT_WORK && left < own)
        fault->reason = FAULT_SHARED_WORK;
    return result;
}

filter_result filter_run(const bound_filter *bound, const filter_event *event,
                         filter_fault *fault) {
    uint64_t steps = 0;
    return filter_run_shared(bound, event, &steps, fault);
}
