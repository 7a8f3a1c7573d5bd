package dev.slotrun;

/**
 * The exception that a Python script did not catch. A text of over 65,536 characters loses its middle.
 *
 * @param type as a traceback names it, such as {@code ValueError} or {@code json.decoder.JSONDecodeError}
 * @param message its {@code str}, and for a group those of its members
 * @param traceback as Python prints it
 */
public record Raised(String type, String message, String traceback) {
    /** The traceback's end: the type and the message, with any note or suggestion. */
    public String summary() {
        String plain = message.isEmpty() ? type : type + ": " + message;
        int at = traceback.lastIndexOf("\n" + plain);
        return (at < 0 ? plain : traceback.substring(at)).strip();
    }
}
