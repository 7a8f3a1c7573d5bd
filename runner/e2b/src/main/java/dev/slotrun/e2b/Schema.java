package dev.slotrun.e2b;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.DescriptorProtos.DescriptorProto;
import com.google.protobuf.DescriptorProtos.EnumDescriptorProto;
import com.google.protobuf.DescriptorProtos.FieldDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.DescriptorValidationException;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.Timestamp;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/** The Protobuf types of envd's two services, built from {@code envd.txt} so that the build needs no protoc. */
final class Schema {
    private static final Set<String> SCALARS = Set.of("string", "bytes", "bool", "uint32", "sint32", "int64");

    private final Map<String, Method> methods = new HashMap<>();

    record Method(String name, Descriptor request, Descriptor reply, boolean streams) {}

    Schema() {
        FileDescriptorProto.Builder file = FileDescriptorProto.newBuilder()
                .setName("envd.proto")
                .addDependency(Timestamp.getDescriptor().getFile().getName());
        List<List<String>> calls = new ArrayList<>();
        for (List<String> words : lines()) {
            List<String> members = words.subList(2, words.size());
            switch (words.getFirst()) {
                case "message" -> file.addMessageType(message(words.get(1), members));
                case "enum" -> file.addEnumType(enumeration(words.get(1), members));
                default -> calls.add(words);
            }
        }
        try {
            FileDescriptor types = FileDescriptor.buildFrom(
                    file.build(),
                    new FileDescriptor[] {Timestamp.getDescriptor().getFile()});
            for (List<String> words : calls) {
                String path = words.get(1);
                methods.put(
                        path,
                        new Method(
                                path.substring(path.lastIndexOf('/') + 1),
                                types.findMessageTypeByName(words.get(2)),
                                types.findMessageTypeByName(words.get(3)),
                                words.getFirst().equals("stream")));
            }
        } catch (DescriptorValidationException error) {
            throw new AssertionError(error);
        }
    }

    Optional<Method> method(String path) {
        return Optional.ofNullable(methods.get(path));
    }

    private static List<List<String>> lines() {
        try (InputStream text = Objects.requireNonNull(Schema.class.getResourceAsStream("envd.txt"))) {
            return new String(text.readAllBytes(), UTF_8)
                    .replaceAll("\n +", " ")
                    .lines()
                    .filter(line -> !line.isBlank() && !line.startsWith("#"))
                    .map(line -> List.of(line.split(" +", -1)))
                    .toList();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static DescriptorProto message(String name, List<String> fields) {
        DescriptorProto.Builder message = DescriptorProto.newBuilder().setName(name);
        for (String definition : fields) {
            String[] parts = definition.split(":", -1);
            String type = parts[2].replace("[]", "");
            FieldDescriptorProto.Builder field = message.addFieldBuilder()
                    .setNumber(Integer.parseInt(parts[0]))
                    .setName(parts[1]);
            if (parts[2].endsWith("[]") || type.equals("map")) {
                field.setLabel(FieldDescriptorProto.Label.LABEL_REPEATED);
            }
            if (type.equals("map")) {
                DescriptorProto.Builder entry = message("Entry", List.of("1:key:string", "2:value:string")).toBuilder();
                entry.getOptionsBuilder().setMapEntry(true);
                message.addNestedType(entry);
                field.setTypeName("Entry");
            } else if (SCALARS.contains(type)) {
                field.setType(FieldDescriptorProto.Type.valueOf("TYPE_" + type.toUpperCase(Locale.ROOT)));
            } else {
                field.setTypeName(type);
            }
        }
        return message.build();
    }

    private static EnumDescriptorProto enumeration(String name, List<String> values) {
        EnumDescriptorProto.Builder enumeration =
                EnumDescriptorProto.newBuilder().setName(name);
        for (String value : values) {
            String[] parts = value.split(":", -1);
            enumeration.addValueBuilder().setNumber(Integer.parseInt(parts[0])).setName(parts[1]);
        }
        return enumeration.build();
    }
}
