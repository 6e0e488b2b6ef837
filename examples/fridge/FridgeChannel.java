/** The channel's name, in one constant that its suppliers and consumers share. */
final class FridgeChannel {
    static final String NAME = "fridge";

    private FridgeChannel() {}
}
