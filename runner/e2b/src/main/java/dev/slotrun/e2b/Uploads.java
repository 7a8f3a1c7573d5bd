package dev.slotrun.e2b;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.Budget;
import dev.slotrun.base.Tab;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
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
    private static final Pattern FILE_PART = Pattern.compile(";\\s*name=(\"file\"|file\\b)");
    private static final Pattern FILENAME = Pattern.compile(";\\s*filename=(?:\"((?:[^\"\\\\]|\\\\.)*+)\"|([^;]*))");

    private final Call call;
    private final Sandbox sandbox;
    private final Map<String, String> metadata;
    private final List<JsonNode> written = new ArrayList<>();
    private String disposition = "";
    private @Nullable Link current;
    private @Nullable ApiError failure;
    private boolean complete;

    private Uploads(Call call, Sandbox sandbox) {
        this.call = call;
        this.sandbox = sandbox;
        this.metadata = metadata(call);
    }

    static void receive(Call call, Sandbox sandbox) throws IOException {
        call.sendJson(200, new Uploads(call, sandbox).receive());
    }

    private List<JsonNode> receive() throws IOException {
        String type = call.header("Content-Type", "");
        try {
            if (type.toLowerCase(Locale.ROOT).startsWith("multipart/")) {
                receiveParts(MultiPart.extractBoundary(type));
            } else {
                InputStream content = call.decodedBody();
                Link link = begin(call.query("path"));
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
            throw ApiError.invalid("the file has no path; pass the parameter path, or a filename in its part");
        }
        Tab.add(HEAP_A_FILE + 4L * path.length());
        current = sandbox.open("write", call.query("username"), Map.of("path", path, "metadata", metadata), 0);
        return current;
    }

    private void receiveParts(@Nullable String boundary) throws IOException {
        if (boundary == null) {
            throw ApiError.invalid("the multipart Content-Type has no boundary");
        }
        MultiPart.Parser parser = new MultiPart.Parser(boundary, this);
        parser.setMaxParts(-1);
        parser.setPartHeadersMaxLength(1 << 15);
        InputStream body = call.decodedBody();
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
            throw ApiError.invalid("the multipart body is cut short, or has no part named file");
        }
    }

    /** The parser would only log what a listener throws. */
    private void attempt(Runnable step) {
        try {
            if (failure == null) {
                step.run();
            }
        } catch (Budget.Exhausted full) {
            failure = ApiError.of(full);
        } catch (ApiError error) {
            failure = error;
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
            if (!FILE_PART.matcher(disposition).find()) {
                throw ApiError.invalid("every part must be named file, but one has: " + disposition);
            }
            // Only the parameter is signed, so with it no part may choose a path of its own.
            if (!call.query("path").isEmpty() && !written.isEmpty()) {
                throw ApiError.invalid("the parameter path names one file; leave it out to upload several");
            }
            begin(call.query("path").isEmpty() ? filename(disposition) : call.query("path"));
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
                failure, ApiError.invalid("the multipart body is malformed: " + cause.getMessage()));
    }

    /** Undoes the escapes of HTML forms, which both clients follow. */
    private static String filename(String disposition) {
        Matcher found = FILENAME.matcher(disposition);
        return !found.find()
                ? ""
                : Objects.requireNonNullElse(found.group(1), found.group(2))
                        .replaceAll("\\\\([\\\\\"])", "$1")
                        .replace("%22", "\"")
                        .replace("%0A", "\n")
                        .replace("%0D", "\r");
    }

    private static Map<String, String> metadata(Call call) {
        Map<String, String> metadata = new TreeMap<>();
        int bytes = 0;
        for (HttpField header : call.request.getHeaders()) {
            if (header.getLowerCaseName().startsWith(METADATA)) {
                String key = header.getLowerCaseName().substring(METADATA.length());
                metadata.putIfAbsent(key, header.getValue());
                bytes += XATTR_PREFIX_BYTES + key.length() + header.getValue().length();
                if (!key.matches("[!-~]{1,246}") || !header.getValue().matches("[ -~]*") || bytes > 4096) {
                    throw ApiError.invalid("metadata '" + key
                            + "': use printable ASCII, keys of 1 to 246 bytes, and 4096 bytes in all");
                }
            }
        }
        return metadata;
    }
}
