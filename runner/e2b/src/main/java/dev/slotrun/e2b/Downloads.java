package dev.slotrun.e2b;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.URLEncoder;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.zip.GZIPOutputStream;
import org.eclipse.jetty.http.ByteRange;
import org.eclipse.jetty.http.MimeTypes;
import org.eclipse.jetty.util.BufferUtil;

/** Sends a file that an agent has opened, whole or in part. */
final class Downloads {
    private Downloads() {}

    static void send(Call call, Link link, String path) throws IOException {
        long size = link.receiveJson().path("size").asLong();
        long offset = 0;
        long length = size < 0 ? Long.MAX_VALUE : size;
        String wanted = call.header("Range", "");
        // A server may ignore a Range, and several at once would need a multipart reply.
        boolean ranged =
                size >= 0 && wanted.startsWith("bytes=") && !wanted.contains(",") && call.header("If-Range") == null;
        if (ranged) {
            List<ByteRange> ranges = ByteRange.parse(List.of(wanted), size);
            if (ranges.isEmpty()) {
                call.setHeader("Content-Range", "bytes */" + size);
                throw new ApiError("bad_range", "the range " + wanted + " lies outside the file's " + size + " bytes");
            }
            offset = ranges.getFirst().first();
            length = ranges.getFirst().getLength();
            call.setHeader("Content-Range", ranges.getFirst().toHeaderValue(size));
        }
        link.send(Map.of("offset", offset, "length", length));
        ByteBuffer first = link.receive();
        call.response.setStatus(ranged ? 206 : 200);
        describe(call, path.substring(path.lastIndexOf('/') + 1));
        // Every HTTP library accepts gzip among others. Only a client that asks for it alone wants to pay for it.
        if (!ranged && call.header("Accept-Encoding", "").equals("gzip")) {
            call.setHeader("Content-Encoding", "gzip");
            GZIPOutputStream packed = new GZIPOutputStream(call.reply.stream(), 1 << 16);
            for (ByteBuffer data = first; data.hasRemaining(); data = link.receive()) {
                packed.write(BufferUtil.toArray(data));
            }
            packed.finish();
            return;
        }
        if (size >= 0) {
            call.setHeader("Content-Length", Long.toString(length));
        }
        for (ByteBuffer data = first; data.hasRemaining(); data = link.receive()) {
            call.write(data);
        }
    }

    private static void describe(Call call, String name) {
        String type = MimeTypes.DEFAULTS.getMimeByExtension(name);
        call.setHeader("Content-Type", Objects.requireNonNullElse(type, "application/octet-stream"));
        call.setHeader(
                "Content-Disposition",
                "inline; filename*=UTF-8''" + URLEncoder.encode(name, UTF_8).replace("+", "%20"));
        call.setHeader("Accept-Ranges", "bytes");
        // A sandbox wrote it, so a browser must not run it with this origin's rights.
        call.setHeader("Content-Security-Policy", "sandbox");
        call.setHeader("X-Content-Type-Options", "nosniff");
    }
}
