package dev.slotrun.e2b.internal.wire;

import com.fasterxml.jackson.core.JsonParser;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.WireFormat;
import java.io.IOException;

/** Counts a message's parts before it is parsed, because each takes far more memory than its bytes do. */
public final class Parts {
    public static final int HEAP_A_PART = 64;

    private Parts() {}

    /** Up to the first fault, which the real parse names. */
    public static long ofJson(byte[] json, int length) {
        long parts = 0;
        try (JsonParser parser = Wire.JSON.createParser(json, 0, length)) {
            while (parser.nextToken() != null) {
                parts++;
            }
        } catch (IOException _) {
            // As above.
        }
        return parts;
    }

    public static long ofProtobuf(byte[] message, Descriptor type) throws IOException {
        return count(CodedInputStream.newInstance(message), type);
    }

    /** No request type holds itself, so the recursion is shallow. A field takes as much as four parts of JSON. */
    private static long count(CodedInputStream in, Descriptor type) throws IOException {
        long parts = 0;
        for (int tag; (tag = in.readTag()) != 0; parts += 4) {
            FieldDescriptor field = type.findFieldByNumber(WireFormat.getTagFieldNumber(tag));
            int wireType = WireFormat.getTagWireType(tag);
            if (field == null || wireType == WireFormat.WIRETYPE_START_GROUP) {
                throw Refusals.unsupported(type.getName() + "'s field " + WireFormat.getTagFieldNumber(tag));
            } else if (field.getType() == FieldDescriptor.Type.MESSAGE
                    && wireType == WireFormat.WIRETYPE_LENGTH_DELIMITED) {
                int outer = in.pushLimit(in.readRawVarint32());
                parts += count(in, field.getMessageType());
                in.popLimit(outer);
            } else {
                in.skipField(tag);
            }
        }
        return parts;
    }
}
