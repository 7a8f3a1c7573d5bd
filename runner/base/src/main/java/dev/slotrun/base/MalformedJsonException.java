package dev.slotrun.base;

/** Text that is not exactly one JSON value. The message gives the line and the column. */
public final class MalformedJsonException extends Exception {
    private static final long serialVersionUID = 1L;

    private final String reason;

    MalformedJsonException(int line, int column, String reason) {
        super("line %d, column %d: %s".formatted(line, column, reason));
        this.reason = reason;
    }

    /** Without the place. */
    public String reason() {
        return reason;
    }
}
