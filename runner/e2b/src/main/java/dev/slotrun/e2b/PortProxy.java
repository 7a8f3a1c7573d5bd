package dev.slotrun.e2b;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.slotrun.base.Tab;
import dev.slotrun.http.Body;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.eclipse.jetty.http.HttpException;
import org.eclipse.jetty.http.HttpField;
import org.eclipse.jetty.http.HttpFields;
import org.eclipse.jetty.http.HttpParser;
import org.eclipse.jetty.http.HttpVersion;
import org.eclipse.jetty.server.HttpStream;
import org.eclipse.jetty.util.BufferUtil;
import org.jspecify.annotations.Nullable;

/** Passes one HTTP request to a listener in a sandbox, and its reply back. An upgrade becomes a {@link Tunnel}. */
final class PortProxy implements HttpParser.ResponseHandler {
    private static final String TRAFFIC_TOKEN = "e2b-traffic-access-token";
    private static final Set<String> HOP_BY_HOP =
            Set.of("connection", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade");
    private static final Set<String> OURS =
            Set.of(TRAFFIC_TOKEN, "e2b-sandbox-id", "e2b-sandbox-port", "host", "expect", "content-length");
    private static final int BUFFERS_BYTES = 128 << 10;

    private final Call call;
    private final Link link;
    private final HttpFields.Mutable headers = HttpFields.build();
    private int status;
    private boolean complete;
    private boolean mayWatch = true;
    private @Nullable ByteBuffer content;
    private @Nullable String fault;

    private PortProxy(Call call, Link link) {
        this.call = call;
        this.link = link;
    }

    static void serve(Call call, Sandbox sandbox, int port) throws IOException {
        SandboxRecord.Access access = sandbox.record().spec().access();
        if (!access.publicTraffic() && !Wire.sameSecret(access.trafficToken(), call.header(TRAFFIC_TOKEN))) {
            throw new ApiError("permission_denied", "this sandbox's ports need its E2B-Traffic-Access-Token header");
        }
        Tab.add(BUFFERS_BYTES);
        Link link = sandbox.open("dial", "", Map.of("port", port), 0);
        PortProxy proxy = new PortProxy(call, link);
        boolean tunnelled = false;
        try {
            link.receive();
            proxy.sendRequest(access.hostMask().replace("${PORT}", Integer.toString(port)));
            tunnelled = proxy.relayReply();
        } finally {
            proxy.stopWatching();
            if (!tunnelled) {
                link.close();
            }
        }
    }

    private void sendRequest(String hostMask) throws IOException {
        String host = Objects.toString(call.request.getHttpURI().getAuthority(), "");
        long length = call.request.getLength();
        boolean chunked = length < 0
                && (call.isHttp2()
                        ? !Set.of("GET", "HEAD").contains(call.method())
                        : call.header("Transfer-Encoding") != null);
        HttpFields.Mutable sent = HttpFields.build().add("Host", hostMask.isEmpty() ? host : hostMask);
        call.request.getHeaders().stream()
                .filter(field ->
                        !HOP_BY_HOP.contains(field.getLowerCaseName()) && !OURS.contains(field.getLowerCaseName()))
                .forEach(sent::add);
        sent.put("X-Forwarded-Host", host).put("X-Forwarded-Proto", call.request.isSecure() ? "https" : "http");
        sent.put("Connection", wantsUpgrade() ? "Upgrade" : "close");
        if (wantsUpgrade()) {
            sent.put("Upgrade", call.header("Upgrade", ""));
        }
        if (chunked) {
            sent.put("Transfer-Encoding", "chunked");
        } else if (length > 0 || call.header("Content-Length") != null) {
            sent.put("Content-Length", length);
        }
        StringBuilder head = new StringBuilder(
                call.method() + " " + call.request.getHttpURI().getPathQuery() + " HTTP/1.1\r\n");
        sent.forEach(field -> head.append(field.getName())
                .append(": ")
                .append(field.getValue())
                .append("\r\n"));
        write(head + "\r\n");
        if (chunked || length > 0) {
            // Beside the reply, which may begin before the body ends.
            Thread.startVirtualThread(() -> sendBody(chunked));
        } else {
            watch();
        }
    }

    private boolean wantsUpgrade() {
        return !call.isHttp2()
                && call.header("Upgrade") != null
                && !call.header("Upgrade", "").equals("h2c");
    }

    private void sendBody(boolean chunked) {
        byte[] buffer = new byte[1 << 16];
        // Its own, since this thread may outlive the call.
        Body body = new Body(call.request);
        body.allowPausesOf(Duration.ofMillis(Edge.IDLE_MILLIS));
        try {
            for (int count; (count = body.read(buffer)) >= 0; ) {
                if (count > 0 && !forward(chunked, ByteBuffer.wrap(buffer, 0, count))) {
                    return;
                }
            }
            if (chunked) {
                forward(true, ByteBuffer.allocate(0));
            }
            watch();
        } catch (IOException | RuntimeException clientGone) {
            link.close();
        } finally {
            body.release();
        }
    }

    /** False if the listener has stopped reading. It may still have answered. */
    private boolean forward(boolean chunked, ByteBuffer data) {
        try {
            write(chunked ? Integer.toHexString(data.remaining()) + "\r\n" : "");
            Tunnel.writeAll(link, data);
            write(chunked ? "\r\n" : "");
            return true;
        } catch (IOException closed) {
            return false;
        }
    }

    private void write(String text) throws IOException {
        Tunnel.writeAll(link, ByteBuffer.wrap(text.getBytes(ISO_8859_1)));
    }

    private synchronized void watch() {
        if (mayWatch && !wantsUpgrade()) {
            call.watchForDisconnect(link::close);
        }
    }

    private synchronized void stopWatching() {
        mayWatch = false;
        call.stopWatching();
    }

    /** Returns whether a tunnel has taken the link over. */
    private boolean relayReply() throws IOException {
        HttpParser parser = new HttpParser(this, 1 << 16);
        parser.setHeadResponse(call.method().equals("HEAD"));
        ByteBuffer received = BufferUtil.allocate(1 << 16);
        while (true) {
            boolean paused = parser.parseNext(received);
            if (fault != null) {
                throw new ApiError("port_closed", "the sandbox's listener " + fault);
            }
            if (status == 101 && paused && wantsUpgrade()) {
                call.response.setStatus(status);
                call.response.getHeaders().add(headers);
                call.request.setAttribute(HttpStream.UPGRADE_CONNECTION_ATTRIBUTE, new Tunnel(call, link, received));
                return true;
            }
            if (content != null) {
                call.write(content);
                content = null;
            }
            if (complete && status >= 200) {
                return false;
            } else if (complete) {
                complete = false;
                parser.reset();
                parser.setHeadResponse(call.method().equals("HEAD"));
            } else if (!paused && !received.hasRemaining()) {
                if (parser.isAtEOF()) {
                    earlyEOF();
                } else if (!refill(received)) {
                    parser.atEOF();
                }
            }
        }
    }

    private boolean refill(ByteBuffer received) {
        try {
            return link.channel().read(received.clear()) >= 0;
        } catch (IOException closed) {
            earlyEOF();
            return false;
        } finally {
            received.flip();
        }
    }

    @Override
    public void startResponse(HttpVersion version, int code, String reason) {
        status = code;
        headers.clear();
    }

    @Override
    public void parsedHeader(HttpField field) {
        headers.add(field);
    }

    @Override
    public boolean headerComplete() {
        if (status >= 200) {
            if (headers.contains("Content-Length")) {
                // The client may send its next request as soon as it has the last byte.
                stopWatching();
            }
            call.response.setStatus(status);
            headers.stream()
                    .filter(field -> !HOP_BY_HOP.contains(field.getLowerCaseName()))
                    .forEach(call.response.getHeaders()::add);
            // A stream of events sends its headers long before its first byte.
            content = headers.contains("Content-Length") ? null : BufferUtil.EMPTY_BUFFER;
        }
        return true;
    }

    @Override
    public boolean content(ByteBuffer item) {
        content = item;
        return true;
    }

    @Override
    public boolean contentComplete() {
        return false;
    }

    @Override
    public boolean messageComplete() {
        complete = true;
        return true;
    }

    @Override
    public void earlyEOF() {
        fault = "closed the connection before its reply was complete";
    }

    @Override
    public void badMessage(HttpException failure) {
        fault = "did not answer in HTTP/1: " + failure.getReason();
    }
}
