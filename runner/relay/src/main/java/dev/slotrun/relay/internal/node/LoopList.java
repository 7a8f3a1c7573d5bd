package dev.slotrun.relay.internal.node;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static dev.slotrun.relay.Failure.Kind.PERMANENT;

import dev.slotrun.Json;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Durable;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.Tab;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.Value;
import dev.slotrun.relay.engine.Yield;
import dev.slotrun.relay.internal.text.JsonView;
import dev.slotrun.relay.internal.text.Reference;
import dev.slotrun.relay.internal.text.ValueText;
import dev.slotrun.relay.spi.Attempt;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;

/**
 * The list of a loop, and the list of its items' values. The first is kept in a file with an index, or each item would cost
 * a reading of all: the format, the count, where each item and the end begin, and then the array's text.
 */
record LoopList(Attempt attempt) {
    private static final int FORMAT = 1;
    private static final int MOST_ITEMS = 100_000;

    private static final int HEADER_BYTES = 2 * Integer.BYTES;

    /** Writes the file, and returns the number of items. */
    int spread() throws IOException {
        Reference list = Objects.requireNonNull(
                        attempt.run().relay().plan().node(attempt.step().node()).loop())
                .list();
        Value root = new EarlierValues(attempt).root(list);
        return Tab.briefly(() -> {
            Tab.add(2 * root.size());
            Json whole = root.load();
            var view = new JsonView(whole);
            int at = ValueText.follow(
                    view,
                    list,
                    reason -> {
                        throw EarlierValues.missing("for_each " + list, reason);
                    },
                    found -> found);
            if (view.kind(at) != '[') {
                throw new AttemptFailed(
                        PERMANENT,
                        "for_each needs an array, but %s is %s; refer to a list".formatted(list, view.typeOf(at)));
            }
            int[] starts = view.items(at).limit(MOST_ITEMS + 1L).toArray();
            if (starts.length > MOST_ITEMS) {
                throw new AttemptFailed(
                        PERMANENT,
                        "for_each has over %d items, the limit; let each item be a batch".formatted(MOST_ITEMS));
            }
            write(starts, at, whole.asBuffer().slice(at, view.end(at) - at));
            return starts.length;
        });
    }

    /** The item that the attempt is for. */
    Value item() throws IOException {
        Optional<Value> known = indexed();
        if (known.isPresent()) {
            return known.get();
        }
        spread();
        return indexed().orElseThrow(() -> new IOException(file() + " lacks this item"));
    }

    /** Writes the node's value. An item that set none gives null. */
    void gather(Attempt.Gathering gathering) throws IOException {
        var files = new RunFiles(attempt.run().folder());
        files.save(attempt.step(), file -> {
            var out = new BufferedOutputStream(file);
            long bytes = 0;
            out.write('[');
            for (int item = 0; item < gathering.items(); item++) {
                Value value = gathering.values().of(item).orElseGet(() -> Value.of(Json.parse("null")));
                bytes += value.size() + 1;
                if (bytes >= Yield.MOST_VALUES) {
                    throw new AttemptFailed(
                            PERMANENT,
                            "its items' values are over %d bytes together, the limit; write large data to files"
                                    .formatted(Yield.MOST_VALUES));
                }
                if (item > 0) {
                    out.write(',');
                }
                value.writeTo(out);
            }
            out.write(']');
            out.flush();
        });
        RunFiles.remove(file(), Reopener.NONE);
    }

    private Optional<Value> indexed() throws IOException {
        int item = attempt.step().item();
        try (FileChannel channel = Descriptor.read(file())) {
            var in = new DataInputStream(Channels.newInputStream(channel));
            int format = in.readInt();
            int count = in.readInt();
            if (format != FORMAT || item >= count) {
                return Optional.empty();
            }
            channel.position(HEADER_BYTES + (long) Integer.BYTES * item);
            int start = in.readInt();
            long from = HEADER_BYTES + Integer.BYTES * (count + 1L) + start;
            // Less the comma or the bracket that follows it.
            return Optional.of(new Value(
                    in.readInt() - start - 1L,
                    () -> Channels.newInputStream(Descriptor.read(file()).position(from))));
        } catch (NoSuchFileException absent) {
            return Optional.empty();
        }
    }

    @TrustedPaths(HELD)
    private void write(int[] starts, int array, ByteBuffer text) throws IOException {
        try (Descriptor run = Descriptor.openFolder(attempt.run().folder().root())) {
            Durable.replace(run.path().resolve(file().getFileName()), stream -> {
                var out = new DataOutputStream(stream);
                out.writeInt(FORMAT);
                out.writeInt(starts.length);
                for (int start : starts) {
                    out.writeInt(start - array);
                }
                out.writeInt(text.remaining());
                Channels.newChannel(out).write(text);
            });
        }
    }

    private Path file() {
        return attempt.run().folder().listFile(attempt.step().node());
    }
}
