package dev.slotrun.app.http;

import java.util.concurrent.atomic.AtomicLong;

/** Bounds the memory of all bodies that are still arriving. Small ones always pass, so large ones cannot starve them. */
final class BodyBudget {
    private static final long TOTAL_BYTES = 80 << 20;
    private static final long SMALL_BYTES = 16 << 10;

    private final AtomicLong used = new AtomicLong();

    Share newShare() {
        return new Share();
    }

    final class Share implements AutoCloseable {
        private long own;

        void add(int bytes) {
            own += bytes;
            if (used.addAndGet(bytes) > TOTAL_BYTES && own > SMALL_BYTES) {
                throw new HttpError(
                        429, "bodies that are still arriving have reached the limit of 80 MiB together; try again");
            }
        }

        @Override
        public void close() {
            used.addAndGet(-own);
        }
    }
}
