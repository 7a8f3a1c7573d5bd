package dev.slotrun.relay.internal.schema;

/** A text whose reading ends when its check is stopped, which is the one way to stop an engine that has no other. */
final class WatchedText implements CharSequence {
    private final String text;
    private final Evaluation check = Evaluation.CURRENT.get();
    private int reads;

    WatchedText(String text) {
        this.text = text;
    }

    @Override
    public char charAt(int index) {
        if (reads++ % 256 == 0) {
            check.proceed();
        }
        return text.charAt(index);
    }

    @Override
    public int length() {
        return text.length();
    }

    @Override
    public CharSequence subSequence(int from, int to) {
        return text.subSequence(from, to);
    }

    @Override
    public String toString() {
        return text;
    }
}
