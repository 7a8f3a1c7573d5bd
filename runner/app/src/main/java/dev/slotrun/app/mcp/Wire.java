package dev.slotrun.app.mcp;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.module.SimpleModule;
import dev.slotrun.Json;
import dev.slotrun.base.StrictJson;
import io.modelcontextprotocol.json.McpJsonMapper;
import io.modelcontextprotocol.json.jackson2.JacksonMcpJsonMapper;
import java.io.IOException;
import java.io.OutputStream;

/** The SDK's types as JSON, in which a {@link Json} stays as it is. */
final class Wire {
    private static final ObjectMapper JACKSON = JsonMapper.builder(StrictJson.FACTORY.copy())
            .disable(StreamWriteFeature.AUTO_CLOSE_TARGET)
            .addModule(new SimpleModule().addSerializer(Json.class, new JsonSerializer<Json>() {
                @Override
                public void serialize(Json value, JsonGenerator out, SerializerProvider others) throws IOException {
                    out.writeRawValue(value.toString());
                }
            }))
            .build();

    static final McpJsonMapper MAPPER = new JacksonMcpJsonMapper(JACKSON);

    private Wire() {}

    /** On one line. It leaves the stream open. */
    static void write(Object response, OutputStream out) throws IOException {
        JACKSON.writeValue(out, response);
    }
}
