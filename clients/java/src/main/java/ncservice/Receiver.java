package ncservice;

import com.google.protobuf.Message;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** One {@code receive} method of an attached object, as a handler. */
final class Receiver implements Handler<Message> {
    private static final String FORM = "public void receive(SomeMessage message),"
            + " with a class that protoc generated and optionally an Event after it";

    private final Object target;
    final Class<? extends Message> type;
    /** Cleared on detaching, as the event under way may still have this in its list. */
    volatile boolean attached = true;

    private final Method method;
    private final boolean wantsEvent;

    private Receiver(Object target, Method method) {
        this.target = target;
        this.method = method;
        type = method.getParameterTypes()[0].asSubclass(Message.class);
        wantsEvent = method.getParameterCount() == 2;
    }

    /** One for each type that the object receives. A method that would be missed is refused. */
    static List<Receiver> findIn(Object target) {
        Class<?> owner = target.getClass();
        Map<Class<?>, Receiver> found = new LinkedHashMap<>();
        for (Method method : candidates(owner)) {
            Class<?>[] parameters = method.getParameterTypes();
            if (!Modifier.isPublic(method.getModifiers()) || parameters.length > 2
                    || parameters.length == 2 && parameters[1] != Event.class)
                throw NcsException.invalid("cannot attach " + method + ": it must be " + FORM);
            if (!method.trySetAccessible())
                throw NcsException.invalid("cannot call " + method + ": open its package to "
                        + Receiver.class.getModule());
            Receiver twin = found.putIfAbsent(parameters[0], new Receiver(target, method));
            if (twin != null && twin.method.getParameterCount() != parameters.length)
                throw NcsException.invalid(owner.getName() + " has two receive methods for "
                        + parameters[0].getName() + "; keep one");
        }
        if (found.isEmpty())
            throw NcsException.invalid(owner.getName() + " has no method of the form " + FORM);
        return List.copyOf(found.values());
    }

    private static List<Method> candidates(Class<?> owner) {
        List<Method> methods = new ArrayList<>(List.of(owner.getMethods()));
        for (Class<?> each = owner; each != null; each = each.getSuperclass())
            for (Method hidden : each.getDeclaredMethods())
                if (!Modifier.isPublic(hidden.getModifiers())
                        && methods.stream().noneMatch(shown -> overrides(shown, hidden)))
                    methods.add(hidden);
        methods.removeIf(method -> !takesMessage(method));
        return methods;
    }

    private static boolean overrides(Method one, Method other) {
        return one.getName().equals(other.getName())
                && Arrays.equals(one.getParameterTypes(), other.getParameterTypes());
    }

    /** The bridge of a generic method takes an abstract type, and so is left out. */
    private static boolean takesMessage(Method method) {
        if (!method.getName().equals("receive") || method.getParameterCount() == 0) return false;
        Class<?> first = method.getParameterTypes()[0];
        return Message.class.isAssignableFrom(first) && !Modifier.isAbstract(first.getModifiers());
    }

    @Override
    public void handle(Message message, Event event) throws Exception {
        if (!attached) return;
        try {
            if (wantsEvent) method.invoke(target, message, event);
            else method.invoke(target, message);
        } catch (InvocationTargetException wrapper) {
            if (wrapper.getCause() instanceof Error error) throw error;
            throw wrapper.getCause() instanceof Exception thrown ? thrown : wrapper;
        }
    }
}
