package dev.slotrun.e2b.internal.traffic;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.Tab;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Multipart;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** {@code POST /files}. Content streams through to the agent, so its size costs no memory. */
final class Uploads {
    private static final String METADATA = "x-metadata-";
    /** Its part of the reply, beside its path. */
    private static final int HEAP_A_FILE = 1024;

    private static final int XATTR_PREFIX_BYTES = "user.e2b.".length();

    private final Exchange exchange;
    private final Sandbox sandbox;
    private final String queriedPath;
    private final Map<String, String> metadata;
    private final List<JsonNode> written = new ArrayList<>();
    private @Nullable Link current;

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
        try {
            if (Multipart.isBodyOf(exchange)) {
                receiveParts();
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

    private void receiveParts() throws IOException {
        Multipart.read(exchange, (name, filename) -> {
            if (!name.equals("file")) {
                throw Refusals.invalid("every part must be named file, but one is named '%s'".formatted(name));
            }
            // Only the parameter is signed, so with it no part may choose a path of its own.
            if (!queriedPath.isEmpty() && !written.isEmpty()) {
                throw Refusals.invalid("the parameter path names one file; leave it out to upload several");
            }
            return toAgent(begin(queriedPath.isEmpty() ? filename : queriedPath));
        });
        if (written.isEmpty()) {
            throw Refusals.invalid("the multipart body has no part named file");
        }
    }

    private WritableByteChannel toAgent(Link link) {
        return new WritableByteChannel() {
            @Override
            public int write(ByteBuffer content) {
                int count = content.remaining();
                link.sendData(content);
                return count;
            }

            @Override
            public boolean isOpen() {
                return true;
            }

            @Override
            public void close() {
                try (link) {
                    link.endData();
                    written.add(link.receiveJson());
                }
            }
        };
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
