package dev.slotrun.e2b.internal.traffic;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.Budget;
import dev.slotrun.base.Tab;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.eclipse.jetty.http.HttpField;
import org.eclipse.jetty.http.MultiPart;
import org.eclipse.jetty.io.Content;
import org.jspecify.annotations.Nullable;

/** {@code POST /files}. Content streams through to the agent, so its size costs no memory. */
final class Uploads implements MultiPart.Parser.Listener {
    private static final String METADATA = "x-metadata-";
    /** Its part of the reply, beside its path. */
    private static final int HEAP_A_FILE = 1024;

    private static final int XATTR_PREFIX_BYTES = "user.e2b.".length();

    private final Exchange exchange;
    private final Sandbox sandbox;
    private final String queriedPath;
    private final Map<String, String> metadata;
    private final List<JsonNode> written = new ArrayList<>();
    private String disposition = "";
    private @Nullable Link current;
    private @Nullable HttpError failure;
    private boolean complete;

    private Uploads(Exchange exchange, Sandbox sandbox) {
        this.exchange = exchange;
        this.sandbox = sandbox;
        this.queriedPath = exchange.query().text("path");
        this.metadata = metadata(exchange);
    }

    static void receive(Exchange exchange, Sandbox sandbox) throws IOException {
        Wire.reply(exchange, 200, new Uploads(exchange, sandbox).receive());
    }

    private List<JsonNode> receive() throws IOException {
        String type = exchange.header("Content-Type", "");
        try {
            if (type.toLowerCase(Locale.ROOT).startsWith("multipart/")) {
                receiveParts(MultiPart.extractBoundary(type));
            } else {
                InputStream content = exchange.bodyStream();
                Link link = begin(queriedPath);
                link.sendData(content);
                written.add(link.receiveJson());
            }
            return written;
        } finally {
            if (current != null) {
                current.close();
            }
        }
    }

    private Link begin(String path) {
        if (path.isEmpty()) {
            throw Refusals.invalid("the file has no path; pass the parameter path, or a filename in its part");
        }
        Tab.add(HEAP_A_FILE + 4L * path.length());
        current =
                sandbox.open("write", exchange.query().text("username"), Map.of("path", path, "metadata", metadata), 0);
        return current;
    }

    private void receiveParts(@Nullable String boundary) throws IOException {
        if (boundary == null) {
            throw Refusals.invalid("the multipart Content-Type has no boundary");
        }
        MultiPart.Parser parser = new MultiPart.Parser(boundary, this);
        parser.setMaxParts(-1);
        parser.setPartHeadersMaxLength(1 << 15);
        InputStream body = exchange.bodyStream();
        Tab.add(Link.CHUNK / 2);
        byte[] buffer = new byte[Link.CHUNK / 4];
        for (int count = buffer.length; count == buffer.length && failure == null && !complete; ) {
            count = body.readNBytes(buffer, 0, buffer.length);
            parser.parse(Content.Chunk.from(ByteBuffer.wrap(buffer, 0, count), count < buffer.length));
        }
        if (failure != null) {
            throw failure;
        }
        if (!complete || written.isEmpty()) {
            throw Refusals.invalid("the multipart body is cut short, or has no part named file");
        }
    }

    /** The parser would only log what a listener throws. */
    private void attempt(Runnable step) {
        try {
            if (failure == null) {
                step.run();
            }
        } catch (HttpError | Budget.Exhausted error) {
            failure = HttpError.of(error);
        }
    }

    @Override
    public void onPartHeader(String name, String value) {
        if (name.equalsIgnoreCase("Content-Disposition")) {
            disposition = value;
        }
    }

    @Override
    public void onPartHeaders() {
        attempt(() -> {
            if (!parameter(disposition, "name").equals("file")) {
                throw Refusals.invalid("every part must be named file, but one has: " + disposition);
            }
            // Only the parameter is signed, so with it no part may choose a path of its own.
            if (!queriedPath.isEmpty() && !written.isEmpty()) {
                throw Refusals.invalid("the parameter path names one file; leave it out to upload several");
            }
            begin(queriedPath.isEmpty() ? parameter(disposition, "filename") : queriedPath);
        });
    }

    @Override
    public void onPartContent(Content.Chunk chunk) {
        attempt(() -> Objects.requireNonNull(current).sendData(chunk.getByteBuffer()));
    }

    @Override
    public void onPartEnd() {
        attempt(() -> {
            try (Link link = Objects.requireNonNull(current)) {
                link.endData();
                written.add(link.receiveJson());
            }
            disposition = "";
        });
    }

    @Override
    public void onComplete() {
        complete = true;
    }

    @Override
    public void onFailure(Throwable cause) {
        failure = Objects.requireNonNullElse(
                failure, Refusals.invalid("the multipart body is malformed: " + cause.getMessage()));
    }

    /** Empty if there is none. */
    private static String parameter(String disposition, String name) {
        try {
            for (var tokens = HttpField.PARAMETER_TOKENIZER.tokenize(disposition); tokens.hasNext(); ) {
                String[] pair = tokens.next().split("=", 2);
                if (pair.length == 2 && pair[0].equals(name)) {
                    return unescape(pair[1]);
                }
            }
            return "";
        } catch (IllegalArgumentException malformed) {
            throw Refusals.invalid("a part's Content-Disposition is malformed: " + malformed.getMessage());
        }
    }

    /**
     * Undoes the escapes of HTML forms, which both clients follow. Only one of them doubles a backslash, and Jetty's own
     * unquoting would drop the other's.
     */
    private static String unescape(String value) {
        boolean quoted = value.startsWith("\"") && value.endsWith("\"");
        return (quoted ? value.substring(1, value.length() - 1) : value)
                .replace("\\\"", "\"")
                .replace("\\\\", "\\")
                .replace("%22", "\"")
                .replace("%0A", "\n")
                .replace("%0D", "\r");
    }

    private static Map<String, String> metadata(Exchange exchange) {
        Map<String, String> metadata = new TreeMap<>();
        int bytes = 0;
        for (Map.Entry<String, String> header : exchange.headers()) {
            if (header.getKey().startsWith(METADATA)) {
                String key = header.getKey().substring(METADATA.length());
                metadata.putIfAbsent(key, header.getValue());
                bytes += XATTR_PREFIX_BYTES + key.length() + header.getValue().length();
                if (!key.matches("[!-~]{1,246}") || !header.getValue().matches("[ -~]*") || bytes > 4096) {
                    throw Refusals.invalid("metadata '" + key
                            + "': use printable ASCII, keys of 1 to 246 bytes, and 4096 bytes in all");
                }
            }
        }
        return metadata;
    }
}
