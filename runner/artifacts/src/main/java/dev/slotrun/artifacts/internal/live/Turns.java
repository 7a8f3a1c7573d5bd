package dev.slotrun.artifacts.internal.live;

import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/** Gives each service to one load at a time. Otherwise two resets and two adds could leave it with the data of both. */
public final class Turns {
    private final Set<String> taken = new HashSet<>();

    /** False if another load still had it after that long. */
    synchronized boolean take(Service service, Duration patience) throws InterruptedIOException {
        long deadline = System.nanoTime() + patience.toNanos();
        try {
            while (!taken.add(service.identity())) {
                long left = deadline - System.nanoTime();
                if (left <= 0) {
                    return false;
                }
                TimeUnit.NANOSECONDS.timedWait(this, left);
            }
            return true;
        } catch (InterruptedException _) {
            throw Loading.interrupted();
        }
    }

    synchronized void giveBack(Service service) {
        taken.remove(service.identity());
        notifyAll();
    }
}
