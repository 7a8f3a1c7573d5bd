package dev.slotrun.temporal.internal.worker;

import dev.slotrun.models.Tokens;
import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.relay.spi.AttemptSink;
import dev.slotrun.relay.spi.RunFolder;
import dev.slotrun.temporal.internal.run.StoreJournal;
import dev.slotrun.temporal.internal.store.StoreException;
import java.io.IOException;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/** Shows a running attempt's log, prompt and tokens in the store. The attempt itself never waits for the store. */
final class LiveOutput implements AttemptSink {
    /** After so many pieces they go a tenth as often, which keeps a long node's pieces few. */
    private static final int QUICK_PIECES = 300;

    private static final int LARGEST_PIECE = 1 << 20;

    private final StoreJournal journal;
    private final AttemptId id;
    private final RunFolder folder;
    private final Queue<Tokens> unsavedCalls = new ConcurrentLinkedQueue<>();
    private int savedCalls;
    private volatile byte @Nullable [] prompt;
    private byte[] piece = {};
    private long offset;
    private int pieces;
    private int ticks;

    LiveOutput(StoreJournal journal, AttemptId id, RunFolder folder) {
        this.folder = folder;
        this.journal = journal;
        this.id = id;
    }

    @Override
    public void prompt(byte[] json) {
        prompt = json;
    }

    @Override
    public void spent(Tokens tokens) {
        unsavedCalls.add(tokens);
    }

    /** Sends what is new in the log file, so a store that is away costs no memory. Called by one thread at a time. */
    void tick() {
        ticks++;
        try {
            savePromptAndCalls();
            if (piece.length == 0 && (pieces < QUICK_PIECES || ticks % 10 == 0)) {
                piece = folder.log(id, offset, LARGEST_PIECE);
            }
            if (piece.length > 0) {
                journal.saveLogPiece(id, offset, piece);
                offset += piece.length;
                pieces++;
                piece = new byte[0];
            }
        } catch (StoreException | IOException unreachable) {
            // The same piece goes at the next tick.
        }
    }

    synchronized void savePromptAndCalls() {
        byte[] unsaved = prompt;
        if (unsaved != null) {
            journal.savePrompt(id, unsaved);
            prompt = null;
        }
        for (Tokens call = unsavedCalls.peek(); call != null; call = unsavedCalls.peek()) {
            journal.saveCall(id, savedCalls + 1, call);
            savedCalls++;
            unsavedCalls.remove();
        }
    }

    /** For when the whole log is in the store. */
    void discardPieces() {
        if (pieces > 0) {
            Thread.startVirtualThread(() -> {
                try {
                    journal.deleteLogPieces(id);
                } catch (StoreException unreachable) {
                    // They only take room.
                }
            });
        }
    }
}
