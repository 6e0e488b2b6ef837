package ncservice;

/** The listeners of one supplier or consumer. Those that it lacks are null. */
record Listeners(StateListener state, FateListener fate, QueuedListener queued, LossListener loss,
        RunListener run, SupplierListener supplier) {
    /** Puts them in the options, and gives the id by which libncs will name them. */
    long register(Struct options) {
        if (state != null) options.set("on_state", Callbacks.STATE);
        if (fate != null) options.set("on_fate", Callbacks.FATE);
        if (queued != null) options.set("on_queued", Callbacks.QUEUED);
        if (loss != null) options.set("on_loss", Callbacks.LOSS);
        if (run != null) options.set("on_run", Callbacks.RUN);
        if (supplier != null) options.set("on_supplier", Callbacks.SUPPLIER);
        long id = Callbacks.LISTENERS.add(this);
        options.set("user", id);
        return id;
    }
}
