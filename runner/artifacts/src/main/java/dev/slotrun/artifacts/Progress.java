package dev.slotrun.artifacts;

/** Hears how far long work has come. Called on the thread that does the work. */
public interface Progress {
    Progress NONE = new Progress() {
        @Override
        public void begin(String task, long totalBytes) {}

        @Override
        public void advance(long bytes) {}
    };

    /** A task starts, and the one before it is over. The total is negative if it is not known. */
    void begin(String task, long totalBytes);

    void advance(long bytes);
}
