- name: Install QEMU
  ansible.builtin.apt:
    name: "{{ testbed_qemu }}"

# A worker runs whatever its scheduler sends, so it is not root.
- name: Add the worker's account
  ansible.builtin.user:
    name: roce-testbed
    system: true
    home: /var/lib/roce-testbed
    shell: /usr/sbin/nologin

# A worker may have no mirror, and an image built there later might have to take newer packages than this one.
- name: Copy the guest image
  ansible.builtin.copy:
    src: image/
    dest: "{{ testbed_home }}/image/"
    mode: "0755" # the compiler for plug-ins is among the files
    directory_mode: "0755"
  notify: Restart the worker
  register: worker_image

- name: Try a transfer with testbed doctor
  ansible.builtin.shell: |
    set -eu
    cd {{ testbed_home }}/image
    for entry in {{ testbed_image | join(' ') }}; do
        runuser -u roce-testbed -- mkdir -p "$TESTBED_CACHE/${entry%/*}"
        runuser -u roce-testbed -- ln -sfnT "$PWD/$entry" "$TESTBED_CACHE/$entry"
        # A rebuilt image has the same name, and stale checksums would call it damaged.
        if {{ worker_image.changed | lower }}; then runuser -u roce-testbed -- rm -f "$TESTBED_CACHE/$entry.seal"; fi
    done
    runuser -u roce-testbed -- /usr/local/bin/testbed doctor --engine guest
  environment: "{{ testbed_environment | combine({'TESTBED_CACHE': '/var/lib/roce-testbed/cache'}) }}"
  changed_when: false

- name: Write the worker's service
  ansible.builtin.template:
    src: worker.service.j2
    dest: /etc/systemd/system/roce-testbed-worker.service
    mode: "0644"
  notify: Restart the worker

- name: Start the worker
  ansible.builtin.systemd_service:
    name: roce-testbed-worker
    enabled: true
    state: started
    daemon_reload: true
  register: worker_start
