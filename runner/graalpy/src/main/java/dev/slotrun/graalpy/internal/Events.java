package dev.slotrun.graalpy.internal;

import dev.slotrun.Exit;
import dev.slotrun.LogListener.Stream;
import java.io.OutputStream;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;

/** Carries what a step does to the caller's thread, so that no listener ever runs on a step's stack. Thread-safe. */
final class Events {
    private static final int MAX_WAITING = 64;
    private static final int MAX_CHUNK_BYTES = 64 << 10;

    private final Deque<Event> waiting = new ArrayDeque<>();
    private boolean closed;

    sealed interface Event {}

    /** The context is prepared, and the step's own time begins. */
    record Started() implements Event {}

    @SuppressWarnings("ArrayRecordComponent")
    record Log(Stream stream, byte[] chunk) implements Event {}

    record Exited(int code, boolean filledTemp) implements Event {}

    record Stopped(Exit why) implements Event {}

    /** The engine failed, not the step. */
    record Failed(Throwable cause) implements Event {}

    synchronized void add(Event event) {
        if (!closed) {
            waiting.add(event);
            notifyAll();
        }
    }

    synchronized Event take() throws InterruptedException {
        while (waiting.isEmpty()) {
            wait();
        }
        notifyAll();
        return waiting.remove();
    }

    /** What is waiting can still be taken. Whatever comes later is dropped. */
    synchronized void close() {
        closed = true;
        notifyAll();
    }

    OutputStream stream(Stream which) {
        return new OutputStream() {
            @Override
            public void write(int oneByte) {
                log(which, new byte[] {(byte) oneByte});
            }

            @Override
            public void write(byte[] bytes, int start, int length) {
                for (int at = 0; at < length; at += MAX_CHUNK_BYTES) {
                    log(which, Arrays.copyOfRange(bytes, start + at, start + Math.min(length, at + MAX_CHUNK_BYTES)));
                }
            }
        };
    }

    /** Waits for room, as a full pipe would make it. */
    private synchronized void log(Stream which, byte[] chunk) {
        try {
            while (waiting.size() >= MAX_WAITING && !closed) {
                wait();
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
        add(new Log(which, chunk));
    }
}
