package dev.slotrun.http.internal.listen;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.eclipse.jetty.http.HttpGenerator;
import org.eclipse.jetty.http.MetaData;
import org.eclipse.jetty.io.Connection;
import org.eclipse.jetty.io.EndPoint;
import org.eclipse.jetty.server.Connector;
import org.eclipse.jetty.server.HttpConfiguration;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.internal.HttpConnection;
import org.eclipse.jetty.util.BufferUtil;
import org.jspecify.annotations.Nullable;

/**
 * HTTP/1, where each chunk of a reply goes out with its closing CRLF. Jetty keeps that for the next chunk, and clients such
 * as {@code requests} hand nothing on until they have it.
 */
public final class WholeChunks extends HttpConnectionFactory {
    private static final byte[] CRLF = {'\r', '\n'};

    public WholeChunks(HttpConfiguration http) {
        super(http);
    }

    @Override
    public Connection newConnection(Connector connector, EndPoint endPoint) {
        var connection = new HttpConnection(getHttpConfiguration(), connector, endPoint) {
            @Override
            protected HttpGenerator newHttpGenerator() {
                var generator = new Generator();
                generator.setMaxHeaderBytes(super.newHttpGenerator().getMaxHeaderBytes());
                return generator;
            }
        };
        connection.setTransferEncodingChunkMaxLength(getTransferEncodingChunkMaxLength());
        return configure(connection, connector, endPoint);
    }

    /** Jetty asks again after each flush, until nothing is left of the content. */
    private static final class Generator extends HttpGenerator {
        private boolean isOwed;
        private boolean isSentAhead;

        @Override
        public Result generateResponse(
                MetaData.@Nullable Response info,
                boolean head,
                @Nullable ByteBuffer header,
                @Nullable ByteBuffer chunk,
                @Nullable ByteBuffer content,
                boolean last)
                throws IOException {
            boolean hasContent = BufferUtil.hasContent(content);
            if (isOwed && !hasContent && !last) {
                if (chunk == null) {
                    return Result.NEED_CHUNK;
                }
                BufferUtil.clear(chunk);
                BufferUtil.append(chunk, CRLF);
                isOwed = false;
                isSentAhead = true;
                return Result.FLUSH;
            }
            Result result = super.generateResponse(info, head, header, chunk, content, last);
            if (result == Result.FLUSH) {
                if (isSentAhead && chunk != null && chunk.hasRemaining()) {
                    chunk.position(chunk.position() + CRLF.length);
                    isSentAhead = false;
                }
                isOwed = isChunking() && hasContent && !head && !last;
            }
            return result;
        }

        @Override
        public void reset() {
            super.reset();
            isOwed = false;
            isSentAhead = false;
        }
    }
}
