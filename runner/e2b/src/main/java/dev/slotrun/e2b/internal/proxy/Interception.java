package dev.slotrun.e2b.internal.proxy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.e2b.internal.fleet.Doorway;
import dev.slotrun.e2b.internal.fleet.HeaderRules;
import dev.slotrun.e2b.internal.fleet.Outbound;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.SequenceInputStream;
import java.net.Socket;
import java.util.Map;
import java.util.Optional;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import org.eclipse.jetty.http.HttpFields;

/**
 * Sets a rule's headers in one HTTPS request. They go only to a server that proves the name, and a connection carries one
 * request, so that no other request's body can swallow them.
 */
record Interception(Sandbox sandbox, String name, Map<String, String> headers, Secrets secrets) {
    private static final int HANDSHAKE_MILLIS = 30_000;

    void run(Doorway.Client client, SSLContext identity, Socket server) throws IOException {
        try (SSLSocket inner =
                (SSLSocket) identity.getSocketFactory().createSocket(new StreamSocket(client), null, true)) {
            RequestHead head = RequestHead.read(inner.getInputStream());
            if (!head.host().equals(name)) {
                refuse(
                        inner,
                        "421 Misdirected Request",
                        "a request with header rules must be a plain one for the host " + name);
                return;
            }
            try (SSLSocket outer = verified(server)) {
                try {
                    outer.startHandshake();
                } catch (IOException error) {
                    refuse(inner, "502 Bad Gateway", "no trusted connection to " + name + ": " + error.getMessage());
                    return;
                }
                outer.setSoTimeout(0);
                apply(head.headers());
                outer.getOutputStream().write(head.encode());
                new Doorway.Client(
                                new SequenceInputStream(head.rest(), inner.getInputStream()), inner.getOutputStream())
                        .joinTo(outer);
            }
        }
    }

    private void apply(HttpFields.Mutable request) {
        headers.forEach((header, wanted) -> {
            Optional<String> value = secrets.fill(sandbox.record().owner(), wanted, request.getValuesList(header));
            request.remove(header);
            value.filter(HeaderRules::fitsAHeader)
                    .ifPresent(text -> request.add(header, new String(text.getBytes(UTF_8), ISO_8859_1)));
        });
        request.put("Connection", request.contains("Upgrade") ? "Upgrade, close" : "close");
    }

    private SSLSocket verified(Socket server) throws IOException {
        SSLSocket outer = (SSLSocket)
                ((SSLSocketFactory) SSLSocketFactory.getDefault()).createSocket(server, name, Outbound.HTTPS, true);
        SSLParameters parameters = outer.getSSLParameters();
        parameters.setEndpointIdentificationAlgorithm("HTTPS");
        outer.setSSLParameters(parameters);
        outer.setSoTimeout(HANDSHAKE_MILLIS);
        return outer;
    }

    private static void refuse(Socket inner, String status, String why) throws IOException {
        String reply = "HTTP/1.1 %s\r\nConnection: close\r\nContent-Type: text/plain\r\n\r\nSlotrun: %s\n"
                .formatted(status, why);
        inner.getOutputStream().write(reply.getBytes(UTF_8));
    }

    /** The JDK lays TLS only over a {@link Socket}, and an agent's connection is none. */
    private static final class StreamSocket extends Socket {
        private final Doorway.Client client;

        StreamSocket(Doorway.Client client) {
            this.client = client;
        }

        @Override
        public boolean isConnected() {
            return true;
        }

        @Override
        public InputStream getInputStream() {
            return client.in();
        }

        @Override
        public OutputStream getOutputStream() {
            return client.out();
        }

        @Override
        public void shutdownInput() {}

        @Override
        public void shutdownOutput() {}

        @Override
        public void close() throws IOException {
            super.close();
            client.out().close();
        }
    }
}
