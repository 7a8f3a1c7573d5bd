package dev.slotrun.app.call;

import dev.slotrun.WorkFolder;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Tab;
import dev.slotrun.base.Text;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.Multipart;
import java.io.ByteArrayOutputStream;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.channels.WritableByteChannel;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** A call as a multipart form. Each part named {@code files} goes straight to disk, and any other is a field. */
final class CallForm {
    private static final long MAX_BYTES = 1L << 30;
    /** A field as it grows, as a copy, and as it is read. */
    private static final int COPIES_OF_A_FIELD = 4;

    private final WorkFolder folder;
    private final Map<String, ByteArrayOutputStream> fields = new LinkedHashMap<>();
    private long fileBytes;
    private long fieldBytes;
    private @Nullable OutputStream openFile;

    private CallForm(WorkFolder folder) {
        this.folder = folder;
    }

    static CallRequest read(Exchange exchange, WorkFolder folder) throws IOException {
        if (exchange.bodyLength() > MAX_BYTES + CallRequest.MAX_BYTES) {
            throw tooManyBytes();
        }
        CallForm form = new CallForm(folder);
        try {
            Multipart.read(exchange, form::open);
        } finally {
            if (form.openFile != null) {
                form.openFile.close();
            }
        }
        Map<String, Object> values = new HashMap<>();
        form.fields.forEach((name, content) -> values.put(name, valueOf(name, content.toByteArray())));
        return CallRequest.from(values);
    }

    private WritableByteChannel open(String name, String filename) throws IOException {
        if (name.equals("files")) {
            if (filename.isEmpty()) {
                throw new IllegalArgumentException("a part named files has no filename; give it the file's path");
            }
            openFile = folder.create(filename);
            return counted(openFile, count -> {
                fileBytes += count;
                if (fileBytes > MAX_BYTES) {
                    throw tooManyBytes();
                }
            });
        }
        CallRequest.requireKnown(name);
        var content = new ByteArrayOutputStream();
        if (fields.putIfAbsent(name, content) != null) {
            throw new IllegalArgumentException(
                    "the part %s is given twice; write a list as one JSON array".formatted(name));
        }
        return counted(content, count -> {
            fieldBytes += count;
            if (fieldBytes > CallRequest.MAX_BYTES) {
                throw new HttpError(413, "the fields are over the limit of 32 MiB; send data as files");
            }
            Tab.addNow((long) COPIES_OF_A_FIELD * count);
        });
    }

    private static Object valueOf(String name, byte[] content) {
        if (name.equals("source")) {
            return Text.decodeExactly(content)
                    .orElseThrow(() -> new IllegalArgumentException("the part source is not UTF-8; save it so"));
        }
        if (name.equals("input")) {
            return content;
        }
        Tab.add(JsonText.heapOnceRead(content));
        try {
            return JsonText.readValue(content);
        } catch (IOException malformed) {
            throw new IllegalArgumentException(
                    "the part %s must be JSON, as in a JSON request, such as [\"pandas\"] for a list".formatted(name),
                    malformed);
        }
    }

    private static WritableByteChannel counted(OutputStream target, IntConsumer count) {
        return Channels.newChannel(new FilterOutputStream(target) {
            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                count.accept(length);
                out.write(bytes, offset, length);
            }
        });
    }

    private static HttpError tooManyBytes() {
        return new HttpError(413, "the files are over the limit of 1 GiB; store them as an artifact");
    }
}
