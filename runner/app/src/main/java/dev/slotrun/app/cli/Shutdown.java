package dev.slotrun.app.cli;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CountDownLatch;

/** Closes a long-lived process's parts, newest first, when it fails to start or is asked to stop. */
public final class Shutdown implements AutoCloseable {
    private final Deque<AutoCloseable> parts = new ArrayDeque<>();
    private final CountDownLatch never = new CountDownLatch(1);
    private volatile boolean serving;

    public Shutdown() {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            close();
            if (serving) {
                // Or the JVM would report a clean stop as death by the signal.
                Runtime.getRuntime().halt(0);
            }
        }));
    }

    public synchronized <T extends AutoCloseable> T closing(T part) {
        parts.push(part);
        return part;
    }

    /** Never returns: SIGTERM or SIGINT closes the parts, and the process then exits with 0. */
    public void awaitSignal() throws InterruptedException {
        serving = true;
        never.await();
    }

    @Override
    public synchronized void close() {
        while (!parts.isEmpty()) {
            try {
                parts.pop().close();
            } catch (Exception error) {
                System.err.println("slotrun: while stopping: " + error);
            }
        }
    }
}
