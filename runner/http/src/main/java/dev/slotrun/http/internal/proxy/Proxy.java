package dev.slotrun.http.internal.proxy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URI;
import org.eclipse.jetty.client.HttpClient;
import org.eclipse.jetty.client.ProcessingProtocolHandler;
import org.eclipse.jetty.client.Result;
import org.eclipse.jetty.client.transport.HttpClientTransportOverHTTP;
import org.eclipse.jetty.client.transport.HttpConversation;
import org.eclipse.jetty.client.transport.HttpRequest;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.http.HttpStatus;
import org.eclipse.jetty.http.HttpURI;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.proxy.ProxyHandler;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.util.BufferUtil;
import org.eclipse.jetty.util.Callback;
import org.jspecify.annotations.Nullable;

/** Jetty's proxy, set to change as little as it can. Each request that it handles is a {@link Passage}. */
public final class Proxy extends ProxyHandler {
    public static final int MAX_HEADER_BYTES = 1 << 16;

    /** Never looked up or dialled: the connection is there already. */
    private static final URI UPSTREAM = URI.create("http://upstream.invalid");

    public Proxy(Server jetty) {
        setServer(jetty);
        setUseServerThreadPool(true);
        // No Via is sent, but without a name Jetty would look up this host's.
        setViaHost("slotrun");
    }

    @Override
    protected HttpClient newHttpClient() {
        var transport = new HttpClientTransportOverHTTP(1);
        transport.setHeaderCacheSize(0);
        HttpClient client = new HttpClient(transport);
        client.setUserAgentField(null);
        client.setDefaultRequestContentType(null);
        client.setIdleTimeout(0);
        client.setMaxRequestHeadersSize(MAX_HEADER_BYTES);
        client.setMaxResponseHeadersSize(MAX_HEADER_BYTES);
        client.setResponseBufferSize(1 << 16);
        return client;
    }

    @Override
    protected void doStart() throws Exception {
        super.doStart();
        // This one skips any number of interim replies, of any kind.
        getHttpClient().getProtocolHandlers().clear();
        getHttpClient().getProtocolHandlers().put(new ProcessingProtocolHandler() {
            @Override
            public boolean accept(org.eclipse.jetty.client.Request sent, org.eclipse.jetty.client.Response reply) {
                return HttpStatus.isInterim(reply.getStatus());
            }
        });
    }

    @Override
    protected HttpURI rewriteHttpURI(Request passage) {
        return passage.getHttpURI();
    }

    @Override
    protected org.eclipse.jetty.client.Request newProxyToServerRequest(Request passage, HttpURI uri) {
        // Jetty's own request goes through java.net.URI, which refuses paths that browsers send, such as /a|b.
        var sent = new HttpRequest(getHttpClient(), new HttpConversation(), UPSTREAM) {
            @Override
            public String getPath() {
                return asBytes(uri.getPath());
            }

            @Override
            public @Nullable String getQuery() {
                return uri.getQuery() == null ? null : asBytes(uri.getQuery());
            }
        };
        return ((Passage) passage).carry(sent.method(passage.getMethod()));
    }

    /** The server read the target as UTF-8, which curl sends unescaped, but the client writes one byte a character. */
    private static String asBytes(String text) {
        return new String(text.getBytes(UTF_8), ISO_8859_1);
    }

    @Override
    protected void addProxyHeaders(Request passage, org.eclipse.jetty.client.Request sent) {
        String upgrade = ((Passage) passage).upgrade();
        sent.headers(headers -> headers.put(HttpHeader.CONNECTION, upgrade == null ? "close" : "Upgrade")
                .put(HttpHeader.UPGRADE, upgrade));
    }

    @Override
    protected org.eclipse.jetty.client.Response.CompleteListener newServerToProxyResponseListener(
            Request passage, org.eclipse.jetty.client.Request sent, Response response, Callback done) {
        return new ReplyListener((Passage) passage, sent, response, done);
    }

    private final class ReplyListener extends ProxyResponseListener {
        private final Passage passage;
        private final Response response;
        private final Callback done;

        ReplyListener(Passage passage, org.eclipse.jetty.client.Request sent, Response response, Callback done) {
            super(passage, sent, response, done);
            this.passage = passage;
            this.response = response;
            this.done = done;
        }

        @Override
        public void onContentSource(org.eclipse.jetty.client.Response reply, Content.Source content) {
            Runnable copy = () -> super.onContentSource(reply, content);
            if (switches(reply) || reply.getHeaders().contains(HttpHeader.CONTENT_LENGTH)) {
                // The client may send more as soon as it has the last byte.
                passage.stopWatching();
                copy.run();
            } else {
                // A stream of events sends its headers long before its first byte.
                response.write(false, BufferUtil.EMPTY_BUFFER, Callback.from(copy, _ -> passage.cut()));
            }
        }

        @Override
        public void onSuccess(org.eclipse.jetty.client.Response reply) {
            passage.stopWatching();
            if (!switches(reply)) {
                // A listener that has answered need not read the rest of the body.
                var _ = whenComplete((_, _) -> passage.cut());
                super.onSuccess(reply);
            }
        }

        @Override
        public void onComplete(Result result) {
            if (result.getResponseFailure() != null) {
                done.failed(result.getResponseFailure());
            } else if (switches(result.getResponse())) {
                passage.becomeTunnel(result.getResponse().getHeaders(), done);
            } else {
                done.completeWith(this);
            }
        }

        private static boolean switches(org.eclipse.jetty.client.Response reply) {
            return reply.getStatus() == HttpStatus.SWITCHING_PROTOCOLS_101;
        }
    }
}
