package dev.slotrun.app;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardCopyOption.COPY_ATTRIBUTES;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassFileVersion;
import java.lang.classfile.ClassHierarchyResolver;
import java.lang.classfile.ClassModel;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeTransform;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.ZipFile;

/**
 * Gives the Java 5 classes in some jars their stack maps. The JDK's AOT cache leaves out classes that have none, and
 * picocli's alone then take a quarter of a command's start-up.
 */
@TrustedPaths(OWN)
public final class OldClasses {
    private static final ClassFile FORMAT = ClassFile.of(ClassFile.ClassHierarchyResolverOption.of(
            ClassHierarchyResolver.ofClassLoading(OldClasses.class.getClassLoader())));
    private static final ClassTransform UPGRADE = ClassTransform.transformingMethodBodies(CodeTransform.ACCEPT_ALL)
            .andThen((builder, element) -> builder.with(
                    element instanceof ClassFileVersion ? ClassFileVersion.of(ClassFile.JAVA_7_VERSION, 0) : element));

    private OldClasses() {}

    public static void main(String[] jars) throws IOException {
        for (String name : jars) {
            Path draft = Files.copy(Path.of(name), Path.of(name + ".draft"), REPLACE_EXISTING, COPY_ATTRIBUTES);
            try (FileSystem jar = FileSystems.newFileSystem(draft);
                    ZipFile original = new ZipFile(name)) {
                for (Path entry : original.stream()
                        .filter(listed -> listed.getName().endsWith(".class"))
                        .map(listed -> jar.getPath(listed.getName()))
                        .toList()) {
                    ClassModel model = FORMAT.parse(entry);
                    if (model.majorVersion() < ClassFile.JAVA_6_VERSION) {
                        Files.write(entry, FORMAT.transformClass(model, UPGRADE));
                    }
                }
            }
            Files.move(draft, Path.of(name), ATOMIC_MOVE);
        }
    }
}
