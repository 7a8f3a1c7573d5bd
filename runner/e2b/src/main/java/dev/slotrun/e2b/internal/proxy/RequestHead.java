package dev.slotrun.e2b.internal.proxy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Locale;
import java.util.Objects;
import org.eclipse.jetty.http.HttpCompliance;
import org.eclipse.jetty.http.HttpException;
import org.eclipse.jetty.http.HttpField;
import org.eclipse.jetty.http.HttpFields;
import org.eclipse.jetty.http.HttpParser;
import org.eclipse.jetty.http.HttpVersion;

/** The line and the headers of an HTTP/1 request. One that is malformed or ambiguous names no host. */
final class RequestHead implements HttpParser.RequestHandler {
    /** Each takes far more heap than its bytes. */
    private static final int MAX_HEADERS = 256;

    private static final int MAX_BYTES = 64 << 10;

    private final ByteArrayOutputStream seen = new ByteArrayOutputStream();
    private final HttpFields.Mutable headers = HttpFields.build();
    private ByteBuffer rest = ByteBuffer.allocate(0);
    private String line = "";
    private boolean complete;
    private boolean malformed;

    private RequestHead() {}

    /** Reads as bytes arrive, so it may take some of the body too. */
    static RequestHead read(InputStream in) throws IOException {
        RequestHead head = new RequestHead();
        HttpParser parser = new HttpParser(head, MAX_BYTES, HttpCompliance.RFC7230);
        parser.setHeaderCacheCaseSensitive(true);
        byte[] buffer = new byte[4096];
        for (int count;
                !head.complete
                        && !head.malformed
                        && head.seen.size() < 2 * MAX_BYTES
                        && (count = in.read(buffer)) > 0; ) {
            head.seen.write(buffer, 0, count);
            head.rest = ByteBuffer.wrap(buffer, 0, count);
            parser.parseNext(head.rest);
        }
        return head;
    }

    /** All that was read. */
    byte[] bytes() {
        return seen.toByteArray();
    }

    /** What was read beyond the head. */
    InputStream rest() {
        return new ByteArrayInputStream(rest.array(), rest.position(), rest.remaining());
    }

    /** Without its port. A request for a whole URL, a tunnel or an echo of itself could go elsewhere, and has none. */
    String host() {
        boolean plain = complete && !malformed && line.matches("(?is)(?!TRACE |TRACK )\\S+ [/*].*");
        return plain
                ? Objects.toString(headers.get("Host"), "")
                        .replaceFirst("\\.?(:\\d*)?$", "")
                        .toLowerCase(Locale.ROOT)
                : "";
    }

    HttpFields.Mutable headers() {
        return headers;
    }

    /** With the headers as they are now. */
    byte[] encode() {
        StringBuilder fields = new StringBuilder();
        headers.forEach(
                field -> fields.append(field.getName() + ": " + Objects.toString(field.getValue(), "") + "\r\n"));
        return (new String(line.getBytes(UTF_8), ISO_8859_1) + "\r\n" + fields + "\r\n").getBytes(ISO_8859_1);
    }

    @Override
    public void startRequest(String method, String uri, HttpVersion version) {
        line = method + " " + uri + " " + version.asString();
    }

    @Override
    public void parsedHeader(HttpField field) {
        if (headers.size() < MAX_HEADERS) {
            headers.add(field);
        } else {
            malformed = true;
        }
    }

    @Override
    public boolean headerComplete() {
        complete = true;
        return true;
    }

    @Override
    public void badMessage(HttpException failure) {
        malformed = true;
    }

    @Override
    public boolean content(ByteBuffer item) {
        return true;
    }

    @Override
    public boolean contentComplete() {
        return true;
    }

    @Override
    public boolean messageComplete() {
        return true;
    }

    @Override
    public void earlyEOF() {
        malformed = true;
    }
}
