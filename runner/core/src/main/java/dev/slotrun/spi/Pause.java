package dev.slotrun.spi;

import dev.slotrun.Cancellation;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** A sleep that a {@link Cancellation} ends. */
public final class Pause {
    private Pause() {}

    /** Returns whether it slept to the end: neither cancelled nor interrupted. An interrupt stays set. */
    public static boolean sleep(Duration time, Cancellation cancellation) {
        CountDownLatch woken = new CountDownLatch(1);
        try (Cancellation.Registration _ = cancellation.onCancel(woken::countDown)) {
            return !woken.await(TimeUnit.NANOSECONDS.convert(time), TimeUnit.NANOSECONDS)
                    && !cancellation.isCancelled();
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            return false;
        }
    }
}
