"""The PACS in the window."""

import dataclasses
import socket
import threading

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication

from echolume.pacs import PacsError, Server, echo, save_server, saved_servers
from support import pacs
from support.orthanc import in_namespace, running_orthanc


@pytest.fixture
def app(make_window):
    return make_window()


@pytest.fixture
def peer():
    other = {"StudyInstanceUID": "2.25.2", "PatientName": "<b>Bold</b>", "StudyDate": "20230101"}
    peer = pacs.Peer([pacs.image(1), pacs.image(2), pacs.image(3, **other)])
    peer.server = dataclasses.replace(peer.server, name="Clinic", timeout=600)
    yield peer
    peer.close()


def listed(app):
    return sorted(path for row in app.tab.browsing.model.file_rows() for path in row.readable_files())


def search(app):
    app.trigger("Get from PACS…")
    dialog = app.tab.pacs.search_dialog
    app.wait_until(dialog.search_button.isEnabled)
    dialog.search_button.click()
    app.wait_until(lambda: not dialog.worker.busy)
    return dialog


def open_send(app, paths):
    app.tab.browsing.add_files(paths)
    app.wait_until(lambda: set(paths) <= set(listed(app)))
    app.tab.browsing.panel.tree.selectAll()
    app.trigger("Send to PACS…")
    dialog = app.tab.pacs.send_dialog
    app.wait_until(dialog.send_button.isEnabled)
    return dialog


def outcome(app):
    transfers = app.tab.pacs.transfers
    app.wait_until(lambda: not transfers.worker.busy)
    assert transfers.banner.isVisible()
    return transfers.banner.text


def start_receiver(app, folder, port, public=False):
    app.trigger("Receive from a Scanner…")
    dialog = app.tab.pacs.receiving.dialog
    assert not dialog.public.isChecked()
    dialog.folder.set_path(folder)
    dialog.port.setValue(port)
    dialog.public.setChecked(public)
    dialog.start_button.click()
    app.wait_until(lambda: not dialog.isVisible() or dialog.message.property("tone") == "error")
    return dialog


def test_a_server_is_tested_saved_renamed_and_removed(app, peer):
    app.trigger("Get from PACS…")
    searching = app.tab.pacs.search_dialog
    assert not searching.search_button.isEnabled()
    searching.choice.edit_button.click()
    dialog = app.tab.pacs.servers_dialog
    assert QApplication.activeModalWidget() is dialog

    def click(button):
        button.click()
        app.wait_until(
            lambda: dialog.message.property("tone") != "busy" and not app.tab.pacs.servers.worker.busy
        )
        return dialog.message.text()

    assert "AE title and host are needed" in click(dialog.save_button)
    dialog.ae_title.setText("PEER")
    dialog.host.setText("127.0.0.1")
    dialog.port.setValue(pacs.unused_port())
    assert "the connection was refused" in click(dialog.test_button)
    dialog.port.setValue(peer.server.port)
    assert click(dialog.test_button).endswith("answers.")
    click(dialog.save_button)
    dialog.name.setText("Clinic")
    click(dialog.save_button)
    assert saved_servers() == [Server("PEER", "127.0.0.1", peer.server.port, "Clinic")]
    assert searching.choice.server == saved_servers()[0]
    click(dialog.new_button)
    for field, text in ((dialog.name, "clinic"), (dialog.ae_title, "B"), (dialog.host, "localhost")):
        field.setText(text)
    assert "Another server is called" in click(dialog.save_button)
    dialog.box.activated.emit(0)
    click(dialog.remove_button)
    assert saved_servers() == []
    assert not searching.search_button.isEnabled()
    click(dialog.save_button)
    assert len(saved_servers()) == 1


def test_a_study_is_found_and_appears_in_the_panel(app, peer, tmp_path):
    save_server(peer.server)
    dialog = search(app)
    rows = [dialog.results.topLevelItem(number) for number in range(2)]
    assert [(row.text(0), row.text(3)) for row in rows] == [
        ("Quixley, Zelda", "2024-03-25"),
        ("<b>Bold</b>", "2023-01-01"),
    ]
    assert "<b>" not in rows[1].toolTip(0)
    assert not dialog.get_button.isEnabled()
    rows[0].setSelected(True)
    dialog.folder.set_path(tmp_path / "got")
    dialog.get_button.click()
    assert outcome(app) == f"Got 2 files from {peer.server}."
    app.wait_until(lambda: len(listed(app)) == 2)
    assert listed(app) == pacs.everything_in(tmp_path / "got")
    dialog.date.setText("3/4/2024")
    assert "ambiguous" in search(app).message.text()
    assert dialog.results.topLevelItemCount() == 0


def test_sending_says_what_goes_where_and_lists_what_failed(app, peer, tmp_path):
    save_server(peer.server)
    app.trigger("Send to PACS…")
    assert "select rows" in app.messages()
    paths = pacs.save_all(tmp_path / "in", [pacs.image(1, PatientIdentityRemoved="YES"), pacs.image(2)])
    assert open_send(app, paths[:1]).privacy.text() == "It is marked as de-identified."
    app.tab.pacs.send_dialog.reject()
    np.save(tmp_path / "frames.npy", pacs.pixels())
    dialog = open_send(app, [*paths, tmp_path / "frames.npy"])
    assert dialog.message.text().startswith("2 files (")
    assert f"will go to {peer.server}, unencrypted" in dialog.message.text()
    assert dialog.privacy.text().startswith("Of these, 1 is not marked as de-identified")
    assert "frames.npy: it is not DICOM" in dialog.left_out.text()
    assert peer.stored == []
    dialog.send_button.click()
    assert outcome(app) == f"Sent 2 of 3 files to {peer.server}, with 1 problem." == app.error()
    assert "frames.npy" in app.tab.pacs.transfers.report.lines.toPlainText()
    assert len(peer.stored) == 2
    assert "S&end to PACS…" in [action.text() for action in app.tab.browsing.row_menu.actions()]


def test_an_unreachable_server_is_named(app, tmp_path):
    server = Server("GONE", "127.0.0.1", pacs.unused_port(), "Old")
    save_server(server)
    open_send(app, pacs.save_all(tmp_path / "in", [pacs.image()])).send_button.click()
    assert outcome(app) == app.error()
    assert app.error().startswith(f"{server}: the connection was refused")
    assert search(app).message.text() == app.error()


def test_stalled_work_is_cancelled_and_does_not_hold_up_closing(app, peer, tmp_path):
    save_server(peer.server)
    peer.on_store = peer.on_find = peer.stall
    paths = pacs.save_all(tmp_path / "in", [pacs.image()])
    banner = app.tab.pacs.transfers.banner
    open_send(app, paths).send_button.click()
    app.wait_until(lambda: peer.stalled.is_set() and banner.isVisible())
    assert banner.button.text() == "Cancel"
    assert any("PACS" in sentence for sentence in app.tab.unfinished_work())
    banner.button.click()
    assert outcome(app) == f"Cancelled. Sent 0 of 1 file to {peer.server}."
    peer.stalled.clear()
    open_send(app, paths).send_button.click()
    app.wait_until(peer.stalled.is_set)
    start_receiver(app, tmp_path / "inbox", port := pacs.unused_port())
    peer.stalled.clear()
    app.trigger("Get from PACS…")
    app.tab.pacs.search_dialog.search_button.click()
    app.wait_until(peer.stalled.is_set)
    with socket.create_connection(("127.0.0.1", port)):
        app.window.quit()
        app.window.wait_for_threads()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("echolume-pacs")]


def test_what_a_scanner_sends_appears_in_the_panel(app, peer, tmp_path):
    dialog = start_receiver(app, tmp_path / "inbox", peer.server.port)
    assert "another program uses this port" in dialog.message.text()
    dialog.reject()
    receiving = app.tab.pacs.receiving
    for _ in range(2):
        start_receiver(app, tmp_path / "inbox", port := pacs.unused_port())
        assert (receiving.receiver.host, receiving.label.text()) == (
            "127.0.0.1",
            "Receiving locally · 0 files",
        )
        assert pacs.store(port, pacs.image(1), pacs.image(2), pacs.image(1)) == [0, 0, 0]
        app.wait_until(
            lambda: len(listed(app)) == 2 and receiving.label.text() == "Receiving locally · 2 files"
        )
        app.window.show_tab("volume")
        assert receiving.label.isVisible()
        app.window.show_tab("ultrasound")
        receiver = receiving.receiver
        app.trigger("Stop Receiving")
        receiver.join()
        assert not receiving.label.isVisible()
        with pytest.raises(PacsError, match="refused"):
            echo(receiver.address)


@in_namespace
def test_a_study_goes_to_orthanc_and_comes_back(app, tmp_path):
    with running_orthanc(tmp_path) as orthanc:
        save_server(orthanc.server)
        open_send(app, pacs.save_all(tmp_path / "in", map(pacs.image, (1, 2)))).send_button.click()
        assert outcome(app) == f"Sent 2 files to {orthanc.server}."
        dialog = search(app)
        dialog.results.selectAll()
        dialog.get_button.click()
        assert outcome(app) == f"Got 2 files from {orthanc.server}."
        start_receiver(app, tmp_path / "inbox", 11112, public=True)
        orthanc.rest("/modalities/echolume/store", orthanc.rest("/studies"))
        app.wait_until(lambda: app.tab.pacs.receiving.label.text() == "Receiving from the network · 2 files")
        app.trigger("Stop Receiving")
        start_receiver(app, tmp_path / "inbox", 11112)
        assert not app.tab.pacs.receiving.receiver.is_public
