package dev.slotrun.e2b.internal.traffic;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.http.Exchange;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URLEncoder;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.zip.GZIPOutputStream;
import org.eclipse.jetty.http.ByteRange;
import org.eclipse.jetty.http.MimeTypes;

/** Sends a file that an agent has opened, whole or in part. */
final class Downloads {
    private Downloads() {}

    static void send(Exchange exchange, Link link, String path) throws IOException {
        long size = link.receiveJson().path("size").asLong();
        long offset = 0;
        long length = size < 0 ? Long.MAX_VALUE : size;
        String wanted = exchange.header("Range", "");
        // A server may ignore a Range, and several at once would need a multipart reply.
        boolean ranged = size >= 0
                && wanted.startsWith("bytes=")
                && !wanted.contains(",")
                && exchange.header("If-Range").isEmpty();
        if (ranged) {
            List<ByteRange> ranges = ByteRange.parse(List.of(wanted), size);
            if (ranges.isEmpty()) {
                exchange.setHeader("Content-Range", "bytes */" + size);
                throw Refusals.of("bad_range", "the range " + wanted + " lies outside the file's " + size + " bytes");
            }
            offset = ranges.getFirst().first();
            length = ranges.getFirst().getLength();
            exchange.setHeader("Content-Range", ranges.getFirst().toHeaderValue(size));
        }
        link.send(Map.of("offset", offset, "length", length));
        ByteBuffer first = link.receive();
        String name = path.substring(path.lastIndexOf('/') + 1);
        describe(exchange, name);
        String type =
                Objects.requireNonNullElse(MimeTypes.DEFAULTS.getMimeByExtension(name), "application/octet-stream");
        OutputStream out = exchange.stream(ranged ? 206 : 200, type);
        // Every HTTP library accepts gzip among others. Only a client that asks for it alone wants to pay for it.
        if (!ranged && exchange.header("Accept-Encoding", "").equals("gzip")) {
            exchange.setHeader("Content-Encoding", "gzip");
            out = new GZIPOutputStream(out, 1 << 16);
        } else if (size >= 0) {
            exchange.setHeader("Content-Length", Long.toString(length));
        }
        for (ByteBuffer data = first; data.hasRemaining(); data = link.receive()) {
            out.write(data.array(), data.arrayOffset(), data.limit());
        }
        out.close();
    }

    private static void describe(Exchange exchange, String name) {
        exchange.setHeader(
                "Content-Disposition",
                "inline; filename*=UTF-8''" + URLEncoder.encode(name, UTF_8).replace("+", "%20"));
        exchange.setHeader("Accept-Ranges", "bytes");
        // A sandbox wrote it, so a browser must not run it with this origin's rights.
        exchange.setHeader("Content-Security-Policy", "sandbox");
        exchange.setHeader("X-Content-Type-Options", "nosniff");
    }
}
