package dev.slotrun.app.artifact;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactFile;
import dev.slotrun.artifacts.Downloads;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.Storage;
import dev.slotrun.http.ErrorShape;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.Route;
import dev.slotrun.http.Routes;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** {@code GET /downloads/...}. Its signature is its only credential, so no error leaves here that Jetty would log with it. */
final class DownloadRoute implements Route {
    /** A server may answer any other form, such as several ranges, with the whole file. */
    private static final Pattern RANGE = Pattern.compile("bytes=([0-9]{0,18})-([0-9]{0,18})", Pattern.CASE_INSENSITIVE);

    private static final int LARGE_BUFFER_BYTES = 128 << 10;
    private static final int SMALL_BUFFER_BYTES = 8 << 10;

    /** A server may ask for thousands of files at once, and read them in any order, so none can be made to wait. */
    private final Semaphore largeBuffers = new Semaphore(32);

    private final Downloads downloads;
    private final Progress progress;

    private record Range(long from, long length) {}

    private DownloadRoute(Downloads downloads, Progress progress) {
        this.downloads = downloads;
        this.progress = progress;
    }

    static void addTo(Routes routes, Downloads downloads, Progress progress) {
        routes.addBelow("GET", Downloads.PATH, ErrorShape.JSON.around(new DownloadRoute(downloads, progress)));
    }

    @Override
    public void answer(Exchange exchange) throws IOException {
        exchange.setHeader("Cache-Control", "no-store");
        try {
            send(
                    exchange,
                    downloads
                            .find(
                                    exchange.pathParameter(Routes.REST),
                                    exchange.query().text("expires"),
                                    exchange.query().text("signature"))
                            .orElseThrow(() -> new HttpError(
                                    403, "this URL has expired, or was altered; load the artifact again")));
        } catch (ArtifactException | Storage.Unavailable failure) {
            System.getLogger("dev.slotrun")
                    .log(System.Logger.Level.WARNING, "a download failed: " + failure.getMessage());
            throw new HttpError(500, "the file cannot be read; Slotrun's log says why");
        }
    }

    private void send(Exchange exchange, ArtifactFile file) throws IOException {
        String tag = '"' + file.sha256() + '"';
        Optional<Range> asked =
                exchange.header("If-Range", tag).equals(tag) ? range(exchange, file.size()) : Optional.empty();
        Range range = asked.orElse(new Range(0, file.size()));
        boolean head = exchange.method().equals("HEAD");
        try (InputStream in = head ? InputStream.nullInputStream() : file.open(range.from())) {
            exchange.markAsDownload(file.path());
            exchange.setHeader("Accept-Ranges", "bytes");
            exchange.setHeader("ETag", tag);
            exchange.setHeader("Content-Length", Long.toString(range.length()));
            if (asked.isPresent()) {
                exchange.setHeader(
                        "Content-Range",
                        "bytes %d-%d/%d".formatted(range.from(), range.from() + range.length() - 1, file.size()));
            }
            // Not closed after a failure: that would end the reply as if it were whole.
            OutputStream out = exchange.stream(asked.isPresent() ? 206 : 200, "application/octet-stream");
            boolean large = largeBuffers.tryAcquire();
            try {
                copy(in, out, head ? 0 : range.length(), large ? LARGE_BUFFER_BYTES : SMALL_BUFFER_BYTES);
            } finally {
                largeBuffers.release(large ? 1 : 0);
            }
            out.close();
        }
    }

    private static Optional<Range> range(Exchange exchange, long size) {
        Matcher bounds = RANGE.matcher(exchange.header("Range", ""));
        if (!bounds.matches() || (bounds.group(1) + bounds.group(2)).isEmpty()) {
            return Optional.empty();
        }
        boolean suffix = bounds.group(1).isEmpty();
        long from = suffix ? Math.max(0, size - Long.parseLong(bounds.group(2))) : Long.parseLong(bounds.group(1));
        long last =
                suffix || bounds.group(2).isEmpty() ? size - 1 : Math.min(size - 1, Long.parseLong(bounds.group(2)));
        if (from > last) {
            exchange.setHeader("Content-Range", "bytes */" + size);
            throw new HttpError(416, "the range holds none of the file's " + size + " bytes");
        }
        return Optional.of(new Range(from, last - from + 1));
    }

    private void copy(InputStream in, OutputStream out, long length, int bufferBytes) throws IOException {
        byte[] buffer = new byte[(int) Math.min(length, bufferBytes)];
        for (long left = length; left > 0; ) {
            int count = in.readNBytes(buffer, 0, (int) Math.min(left, buffer.length));
            if (count == 0) {
                throw new HttpError(500, "the stored file is too short; put it again to mend it");
            }
            out.write(buffer, 0, count);
            progress.advance(count);
            left -= count;
        }
    }
}
